// What a model has on a GPU, whether it is being loaded or only being measured.
#pragma once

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
        workspace(CacheFor(step, options)),
        states(*device, workspace),
        slots(*device, step, options.context, workspace, states),
        launcher(*device, step, weights, workspace),
        runner(*device, step, workspace, launcher, states) {}
  // Queued steps still write to the workspace's host memory.
  ~Parts() { device->Drain(); }

  // All but the weights, the cache and the samplers.
  absl::Status AllocateWorkingMemory(const ExecutorOptions& options) {
    GLYD_RETURN_IF_ERROR(launcher.AllocateScratch(options));
    return workspace.Allocate(*device, step, options.context);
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
