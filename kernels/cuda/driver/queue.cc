#include "kernels/cuda/driver/queue.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace glyd::cuda {

using OwnedGraph = Owned<cudaGraph_t, cudaGraphDestroy>;

absl::Status Queue::LaunchUntyped(void* kernel, const LaunchShape& shape, void* args) {
  GLYD_RETURN_IF_ERROR(device_.Prepare(kernel));
  const bool overlap = std::exchange(after_own_kernel_, true) && capabilities().dependent_launch;
  const auto shared_bytes = static_cast<unsigned>(shape.shared_bytes);
  ++launches_;
  if (graph_ != nullptr) {
    cudaGraphNodeParams node{cudaGraphNodeTypeKernel};
    node.kernel.func = kernel;
    node.kernel.gridDim = shape.grid;
    node.kernel.blockDim = dim3(shape.threads);
    node.kernel.sharedMemBytes = shared_bytes;
    node.kernel.kernelParams = &args;
    return AddNode(node, overlap);
  }
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{shape.grid, dim3(shape.threads), shared_bytes,
                                  stream_,    &attribute,          overlap ? 1U : 0U};
  GLYD_CUDA(cudaLaunchKernelExC(&config, kernel, &args));
  return absl::OkStatus();
}

absl::Status Queue::Call(const std::function<absl::Status(cudaStream_t)>& launch) {
  after_own_kernel_ = false;
  ++launches_;
  if (graph_ == nullptr) return launch(stream_);

  GLYD_CUDA(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed));
  cudaGraph_t captured = nullptr;
  cudaError_t ended = cudaSuccess;
  const absl::Status launched = [&] {
    // Even if `launch` throws, or the stream would swallow all later work.
    const absl::Cleanup end = [&] { ended = cudaStreamEndCapture(stream_, &captured); };
    return launch(stream_);
  }();
  const OwnedGraph child(captured);
  GLYD_RETURN_IF_ERROR(launched);
  GLYD_RETURN_IF_ERROR(ToStatus(ended, "cudaStreamEndCapture"));
  cudaGraphNodeParams node{cudaGraphNodeTypeGraph};
  node.graph.graph = captured;
  return AddNode(node, false);
}

absl::Status Queue::AddNode(cudaGraphNodeParams& node, bool overlap) {
  const cudaGraphEdgeData early{.from_port = cudaGraphKernelNodePortProgrammatic,
                                .type = cudaGraphDependencyTypeProgrammatic};
  const cudaGraphNode_t previous = last_node_;
  GLYD_CUDA(cudaGraphAddNode(&last_node_, graph_, previous ? &previous : nullptr,
                             overlap ? &early : nullptr, previous ? 1 : 0, &node));
  return absl::OkStatus();
}

absl::StatusOr<Graph> Graph::Build(Device& device,
                                   const std::function<absl::Status(Queue&)>& launch) {
  Queue queue(device);
  GLYD_CUDA(cudaGraphCreate(&queue.graph_, 0));
  const OwnedGraph nodes(queue.graph_);
  GLYD_RETURN_IF_ERROR(launch(queue));
  cudaGraphExec_t instance = nullptr;
  GLYD_CUDA(cudaGraphInstantiate(&instance, nodes.get()));
  Graph graph;
  graph.instance_.reset(instance);
  graph.nodes_ = queue.launches();
  return graph;
}

absl::Status Graph::Launch(Device& device) const {
  GLYD_CUDA(cudaGraphLaunch(instance_.get(), device.stream()));
  return absl::OkStatus();
}

}  // namespace glyd::cuda
