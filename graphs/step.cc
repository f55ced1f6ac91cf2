#include "graphs/step.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace glyd {
namespace {

constexpr bool kInterleaved = true;

class StepPlanner {
 public:
  explicit StepPlanner(const ModelSpec& spec)
      : spec_(spec),
        step_{.cache = CacheLayout(spec),
              .norm_epsilon = spec.norm_epsilon,
              .buffers = {{"residual", spec.hidden}, {"logits", spec.vocabulary}}} {}

  Step Plan() && {
    const WeightsId table = Matrix("embedding", {spec_.embedding});
    step_.embed = {table, spec_.embedding_multiplier};
    for (const LayerSpec& layer : spec_.layers) {
      step_.layers.emplace_back();
      AddAttention(layer.attention_norm, layer.attention);
      AddMlp(layer.mlp_norm, layer.mlp);
    }
    step_.head = {.input = kResidual,
                  .norm = Vector({spec_.final_norm}),
                  .matrix = spec_.tied_embeddings ? table : Matrix("head", {spec_.head}),
                  .multiplier = spec_.logits_multiplier,
                  .output = kLogits};
    return std::move(step_);
  }

 private:
  void AddAttention(const TensorInfo& norm, const AttentionSpec& attention) {
    const Linear &query = attention.query, &key = attention.key, &value = attention.value;
    const BufferId qkv = Use({"qkv", query.weight.rows + key.weight.rows + value.weight.rows});
    const BufferId attended = Use({"attended", attention.output.weight.columns, true});
    Add(Product{.input = kResidual,
                .norm = Vector({norm}),
                .matrix = Matrix(InLayer("qkv"), {query.weight, key.weight, value.weight}),
                .bias = Vector({query.bias, key.bias, value.bias}),
                .output = qkv});
    Add(Attend{.input = qkv,
               .heads = attention.heads,
               .kv_heads = attention.kv_heads,
               .head_size = attention.head_size,
               .query_norm = Vector({attention.query_norm}),
               .key_norm = Vector({attention.key_norm}),
               .rope = Use(attention.rope, attention.head_size),
               .cache_layer = layer(),
               .window = attention.window,
               .multiplier = attention.multiplier,
               .output = attended});
    AddToResidual("output", attention.output, attended);
  }

  void AddMlp(const TensorInfo& norm, const MlpSpec& mlp) {
    const BufferId gated = Use({"gated", mlp.down.weight.columns, true});
    Add(Product{
        .input = kResidual,
        .norm = Vector({norm}),
        .matrix = Matrix(InLayer("gate_up"), {mlp.gate.weight, mlp.up.weight}, kInterleaved),
        .bias = Vector({mlp.gate.bias, mlp.up.bias}, kInterleaved),
        .activation = Activation::kSiluGate,
        .output = gated});
    AddToResidual("down", mlp.down, gated);
  }

  void AddToResidual(const char* name, const Linear& linear, BufferId input) {
    Add(Product{.input = input,
                .matrix = Matrix(InLayer(name), {linear.weight}),
                .bias = Vector({linear.bias}),
                .multiplier = spec_.residual_multiplier,
                .adds = true,
                .output = kResidual});
  }

  int layer() const { return static_cast<int>(step_.layers.size()) - 1; }
  std::string InLayer(const char* name) const {
    return absl::StrCat("layers.", layer(), ".", name);
  }
  void Add(const Operation& operation) { step_.layers.back().push_back(operation); }

  WeightsId Matrix(std::string name, std::vector<TensorInfo> parts, bool interleaved = false) {
    MatrixShape shape{0, parts[0].columns};
    for (const TensorInfo& part : parts) shape.rows += part.rows;
    step_.matrices.push_back({std::move(name), std::move(parts), interleaved, shape});
    return static_cast<WeightsId>(step_.matrices.size()) - 1;
  }

  WeightsId Vector(std::vector<TensorInfo> parts, bool interleaved = false) {
    if (!parts[0].present()) return kNone;
    MatrixShape shape{0, 1};
    for (const TensorInfo& part : parts) shape.rows += part.columns;
    step_.vectors.push_back({"", std::move(parts), interleaved, shape});
    return static_cast<WeightsId>(step_.vectors.size()) - 1;
  }

  // Layers share a buffer only at the same width, since a GPU counts on zeros after a row's end.
  BufferId Use(const Buffer& wanted) {
    return FindOrAdd(step_.buffers, wanted, [&](const Buffer& buffer) {
      return std::string_view(buffer.name) == wanted.name && buffer.width == wanted.width;
    });
  }

  int Use(const Rope& rope, int head_size) {
    std::vector<RopePair> wanted;
    for (const float frequency : rope.frequencies) wanted.push_back({frequency, rope.scale});
    wanted.resize(head_size / 2);
    return FindOrAdd(step_.ropes, wanted, [&](const auto& pairs) { return pairs == wanted; });
  }

  template <class T>
  static int FindOrAdd(std::vector<T>& list, const T& wanted, auto matches) {
    const auto index = std::find_if(list.begin(), list.end(), matches) - list.begin();
    if (index == std::ssize(list)) list.push_back(wanted);
    return static_cast<int>(index);
  }

  const ModelSpec& spec_;
  Step step_;
};

}  // namespace

int Step::FirstAngle(size_t rope) const {
  size_t first = 0;
  for (size_t before = 0; before < rope; ++before) first += ropes[before].size();
  return static_cast<int>(first);
}

Step PlanStep(const ModelSpec& spec) { return StepPlanner(spec).Plan(); }

}  // namespace glyd
