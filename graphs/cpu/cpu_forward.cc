#include "graphs/cpu/cpu_forward.h"

#include <algorithm>
#include <cmath>
#include <utility>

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
  return product.activation == Activation::kSiluGate ? Epilogue::kGate : Epilogue::kStore;
}

}  // namespace

CacheHead LocateInPage(const CacheLayout& cache, int layer, int kv_head) {
  const CacheGroup& group = cache.GroupOf(layer);
  const size_t head_values = size_t{kPagePositions} * group.head_size;
  const size_t keys = cache.LayerOffset(layer) + kv_head * head_values;
  return {keys, keys + group.kv_heads * head_values, group.head_size};
}

size_t Forward::ScratchFloats(const Step& step) {
  size_t width = step.hidden() + ArrangedWidth(step) + 2 * step.angles();
  for (BufferId id = 0; id < std::ssize(step.buffers); ++id) width += ScratchWidth(step, id);
  return width * kMaxBatch;
}

Forward::Forward(const Step& step, const ModelWeights& weights, ThreadPool& pool, float* scratch)
    : step_(step), weights_(weights), pool_(pool) {
  const auto take = [&](size_t width) {
    return std::exchange(scratch, scratch + width * kMaxBatch);
  };
  for (BufferId id = 0; id < std::ssize(step.buffers); ++id) {
    buffers_.push_back(take(ScratchWidth(step, id)));
  }
  normed_ = take(step.hidden());
  arranged_ = take(ArrangedWidth(step));
  angles_ = take(2 * step.angles());
}

absl::Status Forward::Read(absl::Span<const BatchToken> batch,
                           const std::function<bool()>& cancelled) {
  batch_ = batch;
  GLYD_RETURN_IF_ERROR(ForEachToken(tokens(), [&](int token) {
    Run(step_.embed, token);
    ComputeAngles(token);
  }));
  for (const std::vector<Operation>& layer : step_.layers) {
    if (cancelled && cancelled()) return errors::Cancelled("cancelled");
    for (const Operation& operation : layer) {
      GLYD_RETURN_IF_ERROR(std::visit([this](const auto& one) { return Run(one); }, operation));
    }
  }
  return absl::OkStatus();
}

absl::Status Forward::WriteLogits(int tokens, float* logits) {
  return Apply(step_.head, this->tokens() - tokens, logits);
}

void Forward::Run(const Embed& embed, int token) {
  const absl::Span<float> residual = Values(kResidual, token);
  weights_.matrices[embed.table].ReadRow(batch_[token].token, residual);
  for (float& value : residual) value *= embed.multiplier;
}

void Forward::ComputeAngles(int token) {
  float* out = angles_ + token * 2 * step_.angles();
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
  return Apply(product, 0, Values(product.output, 0).data());
}

absl::Status Forward::Run(const Attend& attend) {
  GLYD_RETURN_IF_ERROR(ForEachToken(tokens(), [&](int token) { RotateAndCache(attend, token); }));

  // Heads that go together share their loads of the cache, as far as that leaves no thread idle.
  const int group = attend.heads / attend.kv_heads;
  const int together = std::clamp(tokens() * attend.heads / pool_.threads(), 1, kMaxAttentionHeads);
  const int parts = CeilDiv(group, together);
  return pool_.Run(attend.kv_heads * parts * tokens(), [&](int task) {
    const int token = task % tokens();
    const int part = task / tokens();
    const int first_head = part * group / parts;
    const int offset = first_head * attend.head_size;
    const int end = batch_[token].position + 1;
    Attention({.queries = &Values(attend.input, token)[offset],
               .heads = (part + 1) * group / parts - first_head,
               .multiplier = attend.multiplier,
               .pages = batch_[token].pages,
               .head = LocateInPage(step_.cache, attend.cache_layer, part / parts),
               .first = attend.window > 0 ? std::max(end - attend.window, 0) : 0,
               .end = end,
               .output = &Values(attend.output, token)[offset]});
  });
}

// For the tokens from `first` on.
absl::Status Forward::Apply(const Product& product, int first, float* output) {
  const Matrix& matrix = weights_.matrices[product.matrix];
  const ProductInput input(matrix, tokens() - first, arranged_);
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
                   .multiplier = product.multiplier},
                  pool_);
}

void Forward::RotateAndCache(const Attend& attend, int token) {
  const int size = attend.head_size;
  const float* angles = angles_ + 2 * (token * step_.angles() + step_.FirstAngle(attend.rope));
  const auto head = [&](int index) {
    return Values(attend.input, token).subspan(index * size, size);
  };
  for (int index = 0; index < attend.heads + attend.kv_heads; ++index) {
    const float* norm = weights_.vector(index < attend.heads ? attend.query_norm : attend.key_norm);
    if (norm != nullptr) RmsNorm(head(index), norm, step_.norm_epsilon, head(index).data());
    Rotate(head(index), angles);
  }
  const int position = batch_[token].position;
  for (int kv_head = 0; kv_head < attend.kv_heads; ++kv_head) {
    StoreInCache(batch_[token].pages[position / kPagePositions],
                 LocateInPage(step_.cache, attend.cache_layer, kv_head), position,
                 head(attend.heads + kv_head).data(),
                 head(attend.heads + attend.kv_heads + kv_head).data());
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
