// Turns a step's operations into launches, the same ones for a graph and for the stream.
#pragma once

#include <memory>
#include <vector>

#include "graphs/cuda/attention_launcher.h"
#include "graphs/cuda/device_weights.h"
#include "graphs/cuda/expert_launcher.h"
#include "graphs/cuda/workspace.h"
#include "kernels/cublaslt/exact_product.h"

namespace glyd::cuda {

class StepLauncher {
 public:
  StepLauncher(Device& device, const Step& step, const DeviceWeights& weights,
               const Workspace& workspace)
      : device_(device), step_(step), weights_(weights), workspace_(workspace) {}

  // Settles which products go through cuBLASLt.
  absl::Status Configure(const ExecutorOptions& options);
  // The scratch is taken at once, so that a long prompt never takes room from another's cache.
  absl::Status AllocateScratch(const ExecutorOptions& options);
  const float* final_norm() const { return weights_.vector(step_.head.norm); }
  int fallbacks() const { return fallbacks_; }
  ExpertLauncher& experts() { return experts_; }

  // It also works out the tokens' RoPE angles.
  absl::Status LaunchEmbed(Queue& queue, const Pass& pass);
  absl::Status LaunchLayer(Queue& queue, size_t layer, const Pass& pass);
  // Once it has stored every key and value, it goes on with only the `kept` tokens, as `narrowed`.
  absl::Status LaunchLastLayer(Queue& queue, const Pass& pass, absl::Span<const int> kept,
                               const Pass& narrowed);
  // The logits of these tokens, into the workspace's first rows. It may overwrite the head's input.
  absl::Status LaunchHead(Queue& queue, absl::Span<const int> tokens);
  // The logits of the pass's tokens from `first` on, into the workspace's first rows.
  absl::Status LaunchHead(Queue& queue, int first, int tokens);
  absl::Status LaunchSampler(Queue& queue, Row* rows, int tokens);

 private:
  absl::Status LaunchOperation(Queue& queue, size_t layer, size_t index, const Pass& pass);
  absl::Status LaunchExperts(Queue& queue, size_t layer, size_t index, const Pass& pass);
  absl::Status LaunchProduct(Queue& queue, const Product& product, WeightsId next_norm,
                             WeightsId upcoming, int first, int tokens);
  WeightsId NextMatrix(size_t layer, size_t index) const;
  WeightsId NextNorm(size_t layer, size_t index) const;
  Epilogue AddingToResidual(WeightsId next_norm) const;

  Device& device_;
  const Step& step_;
  const DeviceWeights& weights_;
  const Workspace& workspace_;
  const AttentionLauncher attention_{step_, weights_, workspace_};
  ExpertLauncher experts_{step_, weights_, workspace_};

  std::vector<bool> falls_back_;  // for each matrix
  int fallbacks_ = 0;
  std::unique_ptr<ExactProduct> exact_;
};

}  // namespace glyd::cuda
