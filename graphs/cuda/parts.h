// What a model has on a GPU, whether it is being loaded or only being measured.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "graphs/cache_choice.h"
#include "graphs/cuda/slot_store.h"
#include "graphs/cuda/step_runner.h"

namespace glyd::cuda {

struct Parts {
  Parts(std::unique_ptr<Device> opened, const Step& planned, const ExecutorOptions& options)
      : device(std::move(opened)),
        step(planned),
        weights(*device),
        workspace(CacheFor(step, options)),
        states(*device, workspace),
        slots(*device, step, options.context, workspace, states),
        launcher(*device, step, weights, workspace),
        runner(*device, step, workspace, launcher, states) {
    if (!options.expert_cache_bytes) return;
    launcher.experts().OnRouted(std::bind_front(&DeviceWeights::FetchExperts, &weights));
  }
  // Queued steps still write to the workspace's host memory.
  ~Parts() { device->Drain(); }

  // All but the weights, the cache and the samplers.
  absl::Status AllocateWorkingMemory(const ExecutorOptions& options) {
    GLYD_RETURN_IF_ERROR(launcher.AllocateScratch(options));
    return workspace.Allocate(*device, step, options.context);
  }

  // Before each prompt, and with no tokens before each step that runs the layers.
  absl::Status BeginPass(int prompt_tokens) {
    weights.meter().Begin(prompt_tokens > 0 ? PassKind::kPrompt : PassKind::kStep);
    if (FetchCounts* counts = weights.meter().counts())
      launcher.experts().CountReadsIn(&counts->reads);
    return weights.expert_cache().Begin(prompt_tokens);
  }

  const std::unique_ptr<Device> device;
  const Step& step;
  DeviceWeights weights;
  Workspace workspace;
  RecurrentStates states;
  SlotStore slots;
  StepLauncher launcher;
  StepRunner runner;
};

}  // namespace glyd::cuda
