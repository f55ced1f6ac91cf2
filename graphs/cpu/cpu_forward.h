// Runs a step's operations on the CPU, for a batch of tokens.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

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

CacheHead LocateInPage(const CacheLayout& cache, int layer, int kv_head);

class Forward {
 public:
  static size_t ScratchFloats(const Step& step);

  Forward(const Step& step, const ModelWeights& weights, ThreadPool& pool, float* scratch);

  // Runs all but the step's head. `cancelled`, if set, is asked before each layer.
  absl::Status Read(absl::Span<const BatchToken> batch, const std::function<bool()>& cancelled);

  // Runs the head for the last `tokens` of the batch just read.
  absl::Status WriteLogits(int tokens, float* logits);

 private:
  void Run(const Embed& embed, int token);
  void ComputeAngles(int token);
  absl::Status Run(const Product& product);
  absl::Status Run(const Attend& attend);

  absl::Status Apply(const Product& product, int first, float* output);
  void RotateAndCache(const Attend& attend, int token);
  absl::Status ForEachToken(int count, absl::FunctionRef<void(int token)> work);
  absl::Span<float> Values(BufferId buffer, int token) const;
  int tokens() const { return static_cast<int>(batch_.size()); }

  const Step& step_;
  const ModelWeights& weights_;
  ThreadPool& pool_;

  std::vector<float*> buffers_;
  float* normed_;
  float* arranged_;  // a product's input
  float* angles_;    // for each token and each RoPE, cosines and then sines
  absl::Span<const BatchToken> batch_;
};

}  // namespace glyd::cpu
