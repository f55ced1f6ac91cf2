// Runs a step's operations on the CPU, for a batch of tokens.
#pragma once

#include <cstdint>
#include <functional>

#include "graphs/cpu/cpu_weights.h"
#include "graphs/step.h"
#include "kernels/cpu/attention.h"

namespace glyd::cpu {

// A longer chunk goes in several batches, which changes no bit.
inline constexpr int kMaxBatch = 256;
static_assert(kMaxBatch >= kMaxRows);

struct BatchToken {
  int32_t token;
  int32_t position;
  Bf16* const* pages;  // its sequence's
};

CacheHead LocateInPage(const ModelSpec& spec, int layer, int kv_head);

class Forward {
 public:
  static size_t ScratchFloats(const ModelSpec& spec);

  Forward(const ModelSpec& spec, const Step& step, const ModelWeights& weights, ThreadPool& pool,
          float* scratch);

  // Runs the step's body. `cancelled`, if set, is asked in each layer.
  absl::Status Read(absl::Span<const BatchToken> batch, const std::function<bool()>& cancelled);

  // Runs the head for the last `tokens` of the batch just read.
  absl::Status WriteLogits(int tokens, float* logits);

 private:
  absl::Status Run(const Embed& embed);
  absl::Status Run(const Product& product);
  absl::Status Run(const Attend& attend);

  absl::Status Apply(const Product& product, int first, float* output);
  void TurnAndCache(const Attend& attend, int token);
  absl::Status ForEachToken(int count, absl::FunctionRef<void(int token)> work);
  absl::Span<float> Values(Buffer buffer, int token) const;
  int tokens() const { return static_cast<int>(batch_.size()); }

  const ModelSpec& spec_;
  const Step& step_;
  const ModelWeights& weights_;
  ThreadPool& pool_;

  float* buffers_[static_cast<int>(Buffer::kLogits)];
  float* arranged_;  // a product's input
  float* turns_;     // each token's cosines and sines, for Rotate

  absl::Span<const BatchToken> batch_;
  WeightsId norm_ = kNone;  // that reads the residual stream
};

}  // namespace glyd::cpu
