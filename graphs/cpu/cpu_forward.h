// Runs a step's operations on the CPU, for a batch of tokens.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "graphs/cpu/cpu_pages.h"
#include "graphs/cpu/cpu_weights.h"
#include "graphs/cpu/routing_observer.h"
#include "graphs/step.h"
#include "kernels/cpu/routing.h"

namespace glyd::cpu {

// A sequence's tokens stand together, at consecutive positions.
struct BatchToken {
  int32_t token;
  int32_t position;
  int32_t end;  // of the positions that it may see
  SequenceMemory* sequence;
  float* logits = nullptr;  // where these are wanted
  float* state = nullptr;
};

class Forward {
 public:
  // A longer chunk goes in several batches, which changes no bit.
  static int MaxBatch(const Step& step);
  static size_t ScratchFloats(const Step& step);

  Forward(const Step& step, const ModelWeights& weights, ThreadPool& pool, float* scratch,
          RoutingObserver observer);

  // Caches the batch, and writes what its tokens want. It overwrites `batch`. `cancelled`, if set,
  // is asked before each layer.
  absl::Status Read(absl::Span<BatchToken> batch, const std::function<bool()>& cancelled);

 private:
  void Run(const Embed& embed, int token);
  void ComputeAngles(int token);
  absl::Status Run(const Product& product);
  absl::Status Run(const AddNormed& add);
  absl::Status Run(const MixLayerInputs& mix);
  absl::Status Run(const GateLayerInput& gate);
  // These two are in cpu_mixers.cc.
  absl::Status Run(const Attend& attend);
  absl::Status Run(const Recur& recur);
  absl::Status Run(const MixExperts& mix);  // in cpu_experts.cc

  absl::Status Apply(const Product& product, int first, int count, float* output);
  absl::Status WriteResults();
  // Leaves only those tokens in the batch.
  void Keep(bool wanted(const BatchToken&));
  void RotateAndCache(const Attend& attend, int token);
  void AdvanceHead(const Recur& recur, int key_head, int first, int end);
  absl::Status RunExpert(const MixExperts& mix, int expert, absl::Span<const int> choices,
                         float* results);
  void AddUpExperts(const MixExperts& mix, int token);
  // Each run of the norm's length by itself, in place. It does nothing for kNone.
  void NormRuns(absl::Span<float> values, WeightsId norm) const;
  absl::Status ForEachToken(int count, absl::FunctionRef<void(int token)> work);
  absl::Span<float> Values(BufferId buffer, int token) const;
  float* Angles(int token) const { return angles_ + size_t(token) * 2 * step_.angles(); }
  int tokens() const { return static_cast<int>(batch_.size()); }

  const Step& step_;
  const ModelWeights& weights_;
  ThreadPool& pool_;
  const RoutingObserver observer_;  // may be null

  std::vector<float*> buffers_;
  float* normed_;
  float* arranged_;                     // a product's input, or rows of a table
  float* angles_;                       // for each token and each RoPE, cosines and then sines
  std::vector<Choice> choices_;         // [token][rank]
  std::vector<int> choices_by_expert_;  // indices into those
  std::vector<int> result_rows_;        // where each choice is in that order
  const Operation* last_caching_ = nullptr;
  absl::Span<BatchToken> batch_;
};

}  // namespace glyd::cpu
