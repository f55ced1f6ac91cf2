// Turns a step's operations into launches, the same ones for a graph and for the stream.
#pragma once

#include <memory>
#include <vector>

#include "graphs/cuda/attention_launcher.h"
#include "graphs/cuda/device_weights.h"
#include "graphs/cuda/expert_launcher.h"
#include "graphs/cuda/residual_stream.h"
#include "graphs/cuda/workspace.h"
#include "kernels/cublaslt/exact_product.h"

namespace glyd::cuda {

// Once a prompt has written all of the cache, it goes on with only the `kept` tokens, as `pass`.
struct Narrowing {
  absl::Span<const int> kept;
  Pass pass;
  bool begun = false;
};

class StepLauncher {
 public:
  StepLauncher(Device& device, const Step& step, const DeviceWeights& weights,
               const Workspace& workspace)
      : device_(device), step_(step), weights_(weights), workspace_(workspace) {}

  // Refuses a step that no kernel takes, and settles which products go through cuBLASLt.
  absl::Status Configure(const ExecutorOptions& options);
  // The scratch is taken at once, so that a long prompt never takes room from another's cache.
  absl::Status AllocateScratch(const ExecutorOptions& options);
  const float* final_norm() const { return weights_.vector(step_.head.norm); }
  int fallbacks() const { return fallbacks_; }
  ExpertLauncher& experts() { return experts_; }

  // It also works out the tokens' RoPE angles.
  absl::Status LaunchEmbed(Queue& queue, const Pass& pass);
  absl::Status LaunchLayer(Queue& queue, size_t layer, const Pass& pass);
  absl::Status LaunchLayer(Queue& queue, size_t layer, const Pass& pass, Narrowing& narrowing);
  // The logits of these tokens, into the workspace's first rows. It may overwrite the head's input.
  absl::Status LaunchHead(Queue& queue, absl::Span<const int> tokens);
  // The logits of the pass's tokens from `first` on, into the workspace's first rows.
  absl::Status LaunchHead(Queue& queue, int first, int tokens);
  absl::Status LaunchSampler(Queue& queue, Row* rows, int tokens);

 private:
  // What an operation needs to know of those after it.
  struct Next {
    WeightsId matrix = kNone;  // the first that is multiplied
    WeightsId norm = kNone;    // of the first product that reads the residual stream
  };

  Next NextFrom(size_t layer, size_t index) const;
  absl::Status Narrow(Queue& queue, const Pass& pass, Narrowing& narrowing);
  absl::Status LaunchOperation(Queue& queue, size_t layer, size_t index, const Pass& pass);
  absl::Status LaunchExperts(Queue& queue, size_t layer, size_t index, const Pass& pass);
  absl::Status LaunchProduct(Queue& queue, const Product& product, Next next, int first,
                             int tokens);

  Device& device_;
  const Step& step_;
  const DeviceWeights& weights_;
  const Workspace& workspace_;
  const Operation* const last_caching_ = step_.LastToWriteCache();
  ResidualStream residual_{step_, weights_, workspace_};
  const AttentionLauncher attention_{step_, weights_, workspace_};
  ExpertLauncher experts_{step_, weights_, workspace_};

  std::vector<bool> falls_back_;  // for each matrix
  int fallbacks_ = 0;
  std::unique_ptr<ExactProduct> exact_;
};

}  // namespace glyd::cuda
