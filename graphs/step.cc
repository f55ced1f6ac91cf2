#include "graphs/step.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "kernels/base/host_buffer.h"

namespace glyd {
namespace {

// Lists the weights that the operations name.
class WeightsPlanner {
 public:
  WeightsPlanner(const ModelSpec& spec, Step& step) : spec_(spec), step_(step) {}

  WeightsId Matrix(const char* name, int layer, std::initializer_list<Role> roles) {
    Weights weights = Join(layer, roles);
    weights.name = layer < 0 ? name : absl::StrCat("layers.", layer, ".", name);
    weights.shape.columns = weights.parts[0].columns;
    for (const TensorInfo& part : weights.parts) weights.shape.rows += part.rows;
    return Add(step_.matrices, std::move(weights));
  }

  WeightsId Vector(int layer, std::initializer_list<Role> roles, bool present = true) {
    if (!present) return kNone;
    Weights weights = Join(layer, roles);
    weights.shape.columns = 1;
    for (const TensorInfo& part : weights.parts) weights.shape.rows += part.columns;
    return Add(step_.vectors, std::move(weights));
  }

  // The norm that reads the residual stream as it enters `layer`.
  WeightsId NormBefore(int layer) {
    return layer < spec_.layers ? Vector(layer, {Role::kAttentionNorm})
                                : Vector(-1, {Role::kFinalNorm});
  }

 private:
  Weights Join(int layer, std::initializer_list<Role> roles) const {
    Weights weights;
    for (const Role role : roles) weights.parts.push_back(Describe(spec_, role, layer));
    weights.interleaved = *roles.begin() == Role::kGate || *roles.begin() == Role::kGateBias;
    return weights;
  }

  static WeightsId Add(std::vector<Weights>& list, Weights weights) {
    list.push_back(std::move(weights));
    return static_cast<WeightsId>(list.size()) - 1;
  }

  const ModelSpec& spec_;
  Step& step_;
};

absl::Status ReadInterleaved(const WeightSource& source, const Weights& weights, int first_row,
                             absl::Span<Bf16> out) {
  // Few enough values to stay in the processor's cache between the read and the copy.
  constexpr int64_t kBatchValues = 1 << 17;
  const int64_t columns = weights.shape.columns;
  const int64_t end_row = first_row + static_cast<int64_t>(out.size()) / columns;
  const int64_t batch_rows = CeilDiv(kBatchValues, columns);
  GLYD_ASSIGN_OR_RETURN(const auto batch, HostBuffer<Bf16>::Allocate(batch_rows * columns));
  for (int part = 0; part < 2; ++part) {
    const int64_t end = (end_row + 1 - part) / 2;
    for (int64_t first = (first_row + 1 - part) / 2; first < end; first += batch_rows) {
      const int64_t rows = std::min(batch_rows, end - first);
      GLYD_RETURN_IF_ERROR(
          source.Read(weights.parts[part], first * columns, batch.span().first(rows * columns)));
      for (int64_t row = 0; row < rows; ++row) {
        std::copy_n(&batch[row * columns], columns,
                    &out[(2 * (first + row) + part - first_row) * columns]);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

Step PlanStep(const ModelSpec& spec) {
  using enum Role;
  using enum Buffer;
  Step step;
  WeightsPlanner plan(spec, step);

  const WeightsId table = plan.Matrix("embedding", -1, {kEmbedding});
  step.body.emplace_back(Embed{table, spec.embedding_multiplier, plan.NormBefore(0)});
  for (int layer = 0; layer < spec.layers; ++layer) {
    step.body.insert(
        step.body.end(),
        {Product{.matrix = plan.Matrix("qkv", layer, {kQuery, kKey, kValue}),
                 .bias = plan.Vector(layer, {kQueryBias, kKeyBias, kValueBias}, spec.qkv_bias),
                 .input = kResidual,
                 .output = kQkv},
         Attend{.layer = layer,
                .window = spec.windows[layer],
                .query_norm = plan.Vector(layer, {kQueryNorm}, spec.qk_norm),
                .key_norm = plan.Vector(layer, {kKeyNorm}, spec.qk_norm)},
         Product{.matrix = plan.Matrix("output", layer, {kOutput}),
                 .bias = plan.Vector(layer, {kOutputBias}, spec.output_bias),
                 .input = kAttended,
                 .output = kResidual,
                 .multiplier = spec.residual_multiplier,
                 .next_norm = plan.Vector(layer, {kMlpNorm})},
         Product{.matrix = plan.Matrix("gate_up", layer, {kGate, kUp}),
                 .bias = plan.Vector(layer, {kGateBias, kUpBias}, spec.mlp_bias),
                 .input = kResidual,
                 .output = kGated},
         Product{.matrix = plan.Matrix("down", layer, {kDown}),
                 .bias = plan.Vector(layer, {kDownBias}, spec.mlp_bias),
                 .input = kGated,
                 .output = kResidual,
                 .multiplier = spec.residual_multiplier,
                 .next_norm = plan.NormBefore(layer + 1)}});
  }
  step.head = {.matrix = spec.tied_embeddings ? table : plan.Matrix("head", -1, {kHead}),
               .bias = kNone,
               .input = kResidual,
               .output = kLogits,
               .multiplier = spec.logits_multiplier};
  return step;
}

int Width(const ModelSpec& spec, Buffer buffer) {
  switch (buffer) {
    case Buffer::kResidual:
      return spec.hidden;
    case Buffer::kQkv:
      return (spec.heads + 2 * spec.kv_heads) * spec.head_size;
    case Buffer::kAttended:
      return spec.heads * spec.head_size;
    case Buffer::kGated:
      return spec.intermediate;
    case Buffer::kLogits:
      break;
  }
  return spec.vocabulary;
}

absl::Status ReadRows(const WeightSource& source, const Weights& weights, int first_row,
                      absl::Span<Bf16> out) {
  if (weights.interleaved) return ReadInterleaved(source, weights, first_row, out);
  int64_t first = int64_t{first_row} * weights.shape.columns;
  for (const TensorInfo& part : weights.parts) {
    const int64_t count = std::min(part.size() - first, static_cast<int64_t>(out.size()));
    if (count > 0) {
      GLYD_RETURN_IF_ERROR(source.Read(part, first, out.first(count)));
      out.remove_prefix(count);
    }
    first = std::max<int64_t>(first - part.size(), 0);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<float>> ReadVector(const WeightSource& source, const Weights& weights) {
  std::vector<Bf16> stored(weights.shape.rows);
  GLYD_RETURN_IF_ERROR(ReadRows(source, weights, 0, absl::MakeSpan(stored)));
  std::vector<float> values(stored.size());
  std::transform(stored.begin(), stored.end(), values.begin(), ToFloat);
  return values;
}

}  // namespace glyd
