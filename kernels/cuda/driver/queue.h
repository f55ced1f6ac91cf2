// A chain of launches, which goes either to the device's stream or into a graph.
#pragma once

#include <functional>

#include "kernels/cuda/basics.h"
#include "kernels/cuda/driver/device.h"

namespace glyd::cuda {

struct LaunchShape {
  dim3 grid;
  int threads;
  int shared_bytes = 0;
};

// With `overlap`, the kernel may start before the one ahead has ended.
absl::Status LaunchOnStream(CUfunction function, const LaunchShape& shape, void* args,
                            CUstream stream, bool overlap);

// Where the device allows it, each kernel but the first may start before the one ahead has ended.
// So a kernel calls AwaitEarlierKernels() before it writes anything, or reads what a kernel of the
// same chain writes.
class Queue {
 public:
  explicit Queue(Device& device) : device_(device), stream_(device.stream()) {}

  const Capabilities& capabilities() const { return device_.capabilities(); }
  int launches() const { return launches_; }

  // `kernel` is declared as kernel.h says.
  template <class Args>
  absl::Status Launch(void (*kernel)(Args), const LaunchShape& shape, const Args& args) {
    return LaunchUntyped(reinterpret_cast<KernelId>(kernel), shape, const_cast<Args*>(&args));
  }

  // Does the part of a launch that can run out of memory, for kernels that must run all or none.
  template <class Args>
  absl::Status Prepare(void (*kernel)(Args)) {
    return device_.Prepare(reinterpret_cast<KernelId>(kernel)).status();
  }

  // The next kernel starts only once the one ahead has ended, so what it loads early is there.
  void Barrier() { after_own_kernel_ = false; }

  // Adds what another library launches on the stream. For a graph that takes a capture, so the
  // device must be in Context::kPrivate.
  absl::Status Call(const std::function<absl::Status(CUstream)>& launch);

 private:
  friend class Graph;

  absl::Status LaunchUntyped(KernelId kernel, const LaunchShape& shape, void* args);
  absl::Status AddNode(CUgraphNodeParams& node, bool overlap);

  Device& device_;
  CUstream stream_;
  CUgraph graph_ = nullptr;
  CUgraphNode last_node_ = nullptr;
  bool after_own_kernel_ = false;
  int launches_ = 0;
};

// A chain of launches that is built once, and then launched with one call.
class Graph {
 public:
  // What `launch` puts in its queue becomes nodes directly, because a stream capture is voided when
  // any thread of the host program synchronises the device.
  static absl::StatusOr<Graph> Build(Device& device,
                                     const std::function<absl::Status(Queue&)>& launch);

  bool built() const { return instance_ != nullptr; }
  int nodes() const { return nodes_; }
  absl::Status Launch(Device& device) const;

 private:
  Owned<CUgraphExec, &DriverFunctions::cuGraphExecDestroy> instance_;
  int nodes_ = 0;
};

}  // namespace glyd::cuda
