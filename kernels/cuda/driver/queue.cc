#include "kernels/cuda/driver/queue.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace glyd::cuda {
namespace {

using OwnedGraph = Owned<CUgraph, &DriverFunctions::cuGraphDestroy>;

// For a launch's configuration or a graph's node, whose fields have the same names.
void SetShape(auto& launch, const LaunchShape& shape) {
  launch.gridDimX = shape.grid.x, launch.gridDimY = shape.grid.y, launch.gridDimZ = shape.grid.z;
  launch.blockDimX = shape.threads, launch.blockDimY = launch.blockDimZ = 1;
  launch.sharedMemBytes = shape.shared_bytes;
}

}  // namespace

absl::Status LaunchOnStream(CUfunction function, const LaunchShape& shape, void* args,
                            CUstream stream, bool overlap) {
  CUlaunchAttribute early{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  early.value.programmaticStreamSerializationAllowed = 1;
  CUlaunchConfig config{.hStream = stream, .attrs = &early, .numAttrs = overlap ? 1U : 0U};
  SetShape(config, shape);
  return GLYD_CUDA_STATUS(cuLaunchKernelEx(&config, function, &args, nullptr));
}

absl::Status Queue::LaunchUntyped(KernelId kernel, const LaunchShape& shape, void* args) {
  GLYD_ASSIGN_OR_RETURN(const CUfunction function, device_.Prepare(kernel));
  const bool overlap = std::exchange(after_own_kernel_, true) && capabilities().dependent_launch;
  ++launches_;
  if (graph_ == nullptr) return LaunchOnStream(function, shape, args, stream_, overlap);
  CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_KERNEL};
  node.kernel = {.func = function, .kernelParams = &args};
  SetShape(node.kernel, shape);
  return AddNode(node, overlap);
}

absl::Status Queue::Call(const std::function<absl::Status(CUstream)>& launch) {
  after_own_kernel_ = false;
  ++launches_;
  if (graph_ == nullptr) return launch(stream_);

  GLYD_CUDA(cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_RELAXED));
  CUgraph captured = nullptr;
  CUresult ended = CUDA_SUCCESS;
  const absl::Status launched = [&] {
    // Even if `launch` throws, or the stream would swallow all later work.
    const absl::Cleanup end = [&] { ended = TheDriver().cuStreamEndCapture(stream_, &captured); };
    return launch(stream_);
  }();
  const OwnedGraph child(captured);
  GLYD_RETURN_IF_ERROR(launched);
  GLYD_RETURN_IF_ERROR(ToStatus(ended, "cuStreamEndCapture"));
  CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_GRAPH};
  node.graph.graph = captured;
  return AddNode(node, false);
}

absl::Status Queue::AddNode(CUgraphNodeParams& node, bool overlap) {
  const CUgraphEdgeData early{.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                              .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  const CUgraphNode previous = last_node_;
  return GLYD_CUDA_STATUS(cuGraphAddNode(&last_node_, graph_, previous ? &previous : nullptr,
                                         overlap ? &early : nullptr, previous ? 1 : 0, &node));
}

absl::StatusOr<Graph> Graph::Build(Device& device,
                                   const std::function<absl::Status(Queue&)>& launch) {
  Queue queue(device);
  GLYD_CUDA(cuGraphCreate(&queue.graph_, 0));
  const OwnedGraph nodes(queue.graph_);
  GLYD_RETURN_IF_ERROR(launch(queue));
  CUgraphExec instance = nullptr;
  GLYD_CUDA(cuGraphInstantiateWithFlags(&instance, nodes.get(), 0));
  Graph graph;
  graph.instance_.reset(instance);
  graph.nodes_ = queue.launches();
  return graph;
}

absl::Status Graph::Launch(Device& device) const {
  return GLYD_CUDA_STATUS(cuGraphLaunch(instance_.get(), device.stream()));
}

}  // namespace glyd::cuda
