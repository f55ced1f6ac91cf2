#include "graphs/cpu/cpu_forward.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/cpu/product.h"
#include "kernels/cpu/vectors.h"

namespace glyd::cpu {
namespace {

constexpr Buffer kBodyBuffers[] = {Buffer::kResidual, Buffer::kQkv, Buffer::kAttended,
                                   Buffer::kGated};

size_t ArrangedWidth(const ModelSpec& spec) {
  return RoundUp(std::max({spec.hidden, spec.intermediate, Width(spec, Buffer::kAttended)}),
                 kTileColumns);
}

Epilogue EpilogueFor(Buffer output) {
  if (output == Buffer::kResidual) return Epilogue::kAdd;
  return output == Buffer::kGated ? Epilogue::kGate : Epilogue::kStore;
}

}  // namespace

CacheHead LocateInPage(const ModelSpec& spec, int layer, int kv_head) {
  const size_t head_values = size_t{kPagePositions} * spec.head_size;
  const size_t keys = (size_t{2} * layer * spec.kv_heads + kv_head) * head_values;
  return {keys, keys + spec.kv_heads * head_values, spec.head_size};
}

size_t Forward::ScratchFloats(const ModelSpec& spec) {
  size_t width = ArrangedWidth(spec) + spec.head_size;
  for (const Buffer buffer : kBodyBuffers) width += Width(spec, buffer);
  return width * kMaxBatch;
}

Forward::Forward(const ModelSpec& spec, const Step& step, const ModelWeights& weights,
                 ThreadPool& pool, float* scratch)
    : spec_(spec), step_(step), weights_(weights), pool_(pool) {
  const auto take = [&](size_t width) {
    return std::exchange(scratch, scratch + width * kMaxBatch);
  };
  for (const Buffer buffer : kBodyBuffers) {
    buffers_[static_cast<int>(buffer)] = take(Width(spec, buffer));
  }
  arranged_ = take(ArrangedWidth(spec));
  turns_ = take(spec.head_size);
}

absl::Status Forward::Read(absl::Span<const BatchToken> batch,
                           const std::function<bool()>& cancelled) {
  batch_ = batch;
  for (const Operation& operation : step_.body) {
    if (std::holds_alternative<Attend>(operation) && cancelled && cancelled()) {
      return errors::Cancelled("cancelled");
    }
    GLYD_RETURN_IF_ERROR(std::visit([this](const auto& one) { return Run(one); }, operation));
  }
  return absl::OkStatus();
}

absl::Status Forward::WriteLogits(int tokens, float* logits) {
  return Apply(step_.head, this->tokens() - tokens, logits);
}

absl::Status Forward::Run(const Embed& embed) {
  norm_ = embed.next_norm;
  return ForEachToken(tokens(), [&](int token) {
    const absl::Span<float> residual = Values(Buffer::kResidual, token);
    weights_.matrices[embed.table].ReadRow(batch_[token].token, residual);
    for (float& value : residual) value *= embed.multiplier;

    const int half = spec_.head_size / 2;
    float* turns = turns_ + token * spec_.head_size;
    for (int i = 0; i < half; ++i) {
      const float angle = static_cast<float>(batch_[token].position) * spec_.rope_frequencies[i];
      turns[i] = std::cos(angle) * spec_.rope_scale;
      turns[half + i] = std::sin(angle) * spec_.rope_scale;
    }
  });
}

absl::Status Forward::Run(const Product& product) {
  GLYD_RETURN_IF_ERROR(Apply(product, 0, Values(product.output, 0).data()));
  if (product.output == Buffer::kResidual) norm_ = product.next_norm;
  return absl::OkStatus();
}

absl::Status Forward::Run(const Attend& attend) {
  GLYD_RETURN_IF_ERROR(ForEachToken(tokens(), [&](int token) { TurnAndCache(attend, token); }));

  // Heads that go together share their loads of the cache, as far as that leaves no thread idle.
  const int group = spec_.heads / spec_.kv_heads;
  const int together = std::clamp(tokens() * spec_.heads / pool_.threads(), 1, kMaxAttentionHeads);
  const int parts = CeilDiv(group, together);
  return pool_.Run(spec_.kv_heads * parts * tokens(), [&](int task) {
    const int token = task % tokens();
    const int part = task / tokens();
    const int first_head = part * group / parts;
    const int offset = first_head * spec_.head_size;
    const int end = batch_[token].position + 1;
    Attention({.queries = &Values(Buffer::kQkv, token)[offset],
               .heads = (part + 1) * group / parts - first_head,
               .multiplier = spec_.attention_multiplier,
               .pages = batch_[token].pages,
               .head = LocateInPage(spec_, attend.layer, part / parts),
               .first = attend.window > 0 ? std::max(end - attend.window, 0) : 0,
               .end = end,
               .output = &Values(Buffer::kAttended, token)[offset]});
  });
}

// For the tokens from `first` on.
absl::Status Forward::Apply(const Product& product, int first, float* output) {
  const Matrix& matrix = weights_.matrices[product.matrix];
  const size_t stride = matrix.shape().padded_columns();
  GLYD_RETURN_IF_ERROR(ForEachToken(tokens() - first, [&](int token) {
    absl::Span<const float> input = Values(product.input, first + token);
    float* arranged = arranged_ + token * stride;
    if (product.input == Buffer::kResidual) {
      RmsNorm(input, weights_.vector(norm_), spec_.norm_epsilon, arranged);
      input = {arranged, input.size()};
    }
    ArrangeInput(input, arranged);
  }));
  return Multiply({.matrix = matrix,
                   .input = arranged_,
                   .tokens = tokens() - first,
                   .output = output,
                   .epilogue = EpilogueFor(product.output),
                   .bias = weights_.vector(product.bias),
                   .multiplier = product.multiplier},
                  pool_);
}

void Forward::TurnAndCache(const Attend& attend, int token) {
  const int size = spec_.head_size;
  const auto head = [&](int index) {
    return Values(Buffer::kQkv, token).subspan(index * size, size);
  };
  for (int index = 0; index < spec_.heads + spec_.kv_heads; ++index) {
    const float* norm = weights_.vector(index < spec_.heads ? attend.query_norm : attend.key_norm);
    if (norm != nullptr) RmsNorm(head(index), norm, spec_.norm_epsilon, head(index).data());
    Rotate(head(index), turns_ + token * size);
  }
  const int position = batch_[token].position;
  for (int kv_head = 0; kv_head < spec_.kv_heads; ++kv_head) {
    StoreInCache(batch_[token].pages[position / kPagePositions],
                 LocateInPage(spec_, attend.layer, kv_head), position,
                 head(spec_.heads + kv_head).data(),
                 head(spec_.heads + spec_.kv_heads + kv_head).data());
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

absl::Span<float> Forward::Values(Buffer buffer, int token) const {
  const size_t width = Width(spec_, buffer);
  return {buffers_[static_cast<int>(buffer)] + token * width, width};
}

}  // namespace glyd::cpu
