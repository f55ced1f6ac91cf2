#include "graphs/cpu/cpu_forward.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graphs/cpu/cpu_runs.h"
#include "kernels/cpu/product.h"
#include "kernels/cpu/vectors.h"

namespace glyd::cpu {
namespace {

size_t ArrangedWidth(const Step& step) {
  int width = 0;
  for (const Weights& matrix : step.matrices)
    width = std::max(width, matrix.shape.padded_columns());
  return width;
}

// Logits go straight to the caller's memory.
size_t ScratchWidth(const Step& step, BufferId id) {
  return id == kLogits ? 0 : step.buffers[id].width;
}

Epilogue EpilogueOf(const Product& product) {
  if (product.adds) return Epilogue::kAdd;
  switch (product.activation) {
    case Activation::kSiluGate:
      return Epilogue::kSiluGate;
    case Activation::kGeluGate:
      return Epilogue::kGeluGate;
    case Activation::kSoftCap:
      return Epilogue::kSoftCap;
    default:
      return Epilogue::kStore;
  }
}

}  // namespace

int Forward::MaxBatch(const Step& step) {
  constexpr int kEnough = 256;
  static_assert(kEnough >= kMaxRows);
  return step.causal ? kEnough : kMaxChunk;
}

size_t Forward::ScratchFloats(const Step& step) {
  size_t width = step.hidden() + ArrangedWidth(step) + 2 * step.angles();
  for (BufferId id = 0; id < std::ssize(step.buffers); ++id) width += ScratchWidth(step, id);
  return width * MaxBatch(step);
}

Forward::Forward(const Step& step, const ModelWeights& weights, ThreadPool& pool, float* scratch,
                 RoutingObserver observer)
    : step_(step), weights_(weights), pool_(pool), observer_(std::move(observer)) {
  const auto take = [&](size_t width) {
    return std::exchange(scratch, scratch + width * MaxBatch(step));
  };
  for (BufferId id = 0; id < std::ssize(step.buffers); ++id) {
    buffers_.push_back(take(ScratchWidth(step, id)));
  }
  normed_ = take(step.hidden());
  arranged_ = take(ArrangedWidth(step));
  angles_ = take(2 * step.angles());
  size_t choices = 0;
  for (const MixExperts& mix : step.All<MixExperts>()) {
    choices = std::max(choices, size_t(mix.chosen) * MaxBatch(step));
  }
  choices_.resize(choices);
  choices_by_expert_.resize(choices);
  result_rows_.resize(choices);
  last_caching_ = step.LastToWriteCache();
}

absl::Status Forward::Read(absl::Span<BatchToken> batch, const std::function<bool()>& cancelled) {
  batch_ = batch;
  GLYD_RETURN_IF_ERROR(ForEachToken(tokens(), [&](int token) {
    Run(step_.embed, token);
    ComputeAngles(token);
  }));
  for (const std::vector<Operation>& layer : step_.layers) {
    if (cancelled && cancelled()) return errors::Cancelled("cancelled");
    for (const Operation& operation : layer) {
      GLYD_RETURN_IF_ERROR(std::visit([this](const auto& one) { return Run(one); }, operation));
      if (&operation != last_caching_) continue;
      Keep([](const BatchToken& token) {
        return token.logits != nullptr || token.state != nullptr;
      });
      if (batch_.empty()) return absl::OkStatus();
    }
  }
  return WriteResults();
}

void Forward::Keep(bool wanted(const BatchToken&)) {
  int kept = 0;
  for (int token = 0; token < tokens(); ++token) {
    if (!wanted(batch_[token])) continue;
    if (kept < token) {
      batch_[kept] = batch_[token];
      std::copy_n(Angles(token), 2 * step_.angles(), Angles(kept));
      for (BufferId id = 0; id < std::ssize(buffers_); ++id) {
        if (id != kLogits) std::ranges::copy(Values(id, token), Values(id, kept).begin());
      }
    }
    ++kept;
  }
  batch_ = batch_.first(kept);
}

// The head is read once for each run of tokens whose logits lie together.
absl::Status Forward::WriteResults() {
  for (int token = 0; token < tokens(); ++token) {
    if (float* state = batch_[token].state) {
      RmsNorm(Values(kResidual, token), weights_.vector(step_.head.norm), step_.norm_epsilon,
              state);
    }
  }
  Keep([](const BatchToken& token) { return token.logits != nullptr; });
  const auto adjacent = [&](const BatchToken& a, const BatchToken& b) {
    return b.logits == a.logits + step_.vocabulary();
  };
  for (int first = 0, end = 0; first < tokens(); first = end) {
    end = EndOfRun(batch_, first, adjacent);
    GLYD_RETURN_IF_ERROR(Apply(step_.head, first, end - first, batch_[first].logits));
  }
  return absl::OkStatus();
}

void Forward::Run(const Embed& embed, int token) {
  const absl::Span<float> residual = Values(kResidual, token);
  weights_.matrices[embed.table].ReadRow(batch_[token].token, residual);
  for (float& value : residual) value *= embed.multiplier;
}

void Forward::ComputeAngles(int token) {
  float* out = Angles(token);
  for (const std::vector<RopePair>& pairs : step_.ropes) {
    const size_t half = pairs.size();
    for (size_t i = 0; i < half; ++i) {
      // Maths libraries disagree in a result's last bit, so these are taken in double and rounded.
      const double angle = static_cast<float>(batch_[token].position) * pairs[i].frequency;
      out[i] = static_cast<float>(std::cos(angle)) * pairs[i].scale;
      out[half + i] = static_cast<float>(std::sin(angle)) * pairs[i].scale;
    }
    out += 2 * half;
  }
}

absl::Status Forward::Run(const Product& product) {
  return Apply(product, 0, tokens(), Values(product.output, 0).data());
}

absl::Status Forward::Run(const AddNormed& add) {
  const float scale = add.scale == kNone ? 1 : *weights_.vector(add.scale);
  return ForEachToken(tokens(), [&](int token) {
    NormRuns(Values(add.input, token), add.norm);
    const float* change = Values(add.input, token).data();
    for (float& value : Values(kResidual, token)) value = (value + *change++) * scale;
  });
}

absl::Status Forward::Run(const MixLayerInputs& mix) {
  const auto row_scale = static_cast<float>(std::sqrt(step_.vectors[mix.norm].shape.rows));
  const auto scale = static_cast<float>(std::sqrt(0.5));
  return ForEachToken(tokens(), [&](int token) {
    const absl::Span<float> inputs = Values(mix.output, token);
    float* row = arranged_ + token * inputs.size();
    weights_.matrices[mix.table].ReadRow(batch_[token].token, {row, inputs.size()});
    NormRuns(inputs, mix.norm);
    for (float& value : inputs) value = (value + *row++ * row_scale) * scale;
  });
}

absl::Status Forward::Run(const GateLayerInput& gate) {
  return ForEachToken(tokens(), [&](int token) {
    const absl::Span<float> output = Values(gate.output, token);
    std::copy_n(&Values(gate.inputs, token)[gate.part * output.size()], output.size(),
                output.data());
    MultiplyByGates(output, Values(gate.gates, token).data(), GateKind::kGelu);
  });
}

absl::Status Forward::Apply(const Product& product, int first, int count, float* output) {
  const Matrix& matrix = weights_.matrices[product.matrix];
  const ProductInput input(matrix, count, arranged_);
  GLYD_RETURN_IF_ERROR(ForEachToken(input.tokens(), [&](int token) {
    absl::Span<const float> values = Values(product.input, first + token);
    if (product.norm != kNone) {
      float* normed = normed_ + token * values.size();
      RmsNorm(values, weights_.vector(product.norm), step_.norm_epsilon, normed);
      values = {normed, values.size()};
    }
    input.Set(token, values);
  }));
  return Multiply({.matrix = matrix,
                   .input = input,
                   .output = output,
                   .epilogue = EpilogueOf(product),
                   .bias = weights_.vector(product.bias),
                   .multiplier = product.multiplier,
                   .cap = product.cap},
                  pool_);
}

void Forward::NormRuns(absl::Span<float> values, WeightsId norm) const {
  if (norm == kNone) return;
  for (const size_t size = step_.vectors[norm].shape.rows; !values.empty();
       values.remove_prefix(size)) {
    RmsNorm(values.first(size), weights_.vector(norm), step_.norm_epsilon, values.data());
  }
}

absl::Status Forward::ForEachToken(int count, absl::FunctionRef<void(int token)> work) {
  // The keys of this many neighbours share a cache line, so one thread should write them.
  constexpr int kTaskTokens = 32;
  return pool_.Run(CeilDiv(count, kTaskTokens), [&](int task) {
    const int end = std::min((task + 1) * kTaskTokens, count);
    for (int token = task * kTaskTokens; token < end; ++token) work(token);
  });
}

absl::Span<float> Forward::Values(BufferId buffer, int token) const {
  const size_t width = step_.buffers[buffer].width;
  return {buffers_[buffer] + token * width, width};
}

}  // namespace glyd::cpu
