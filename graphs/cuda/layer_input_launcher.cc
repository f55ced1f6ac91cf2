#include "graphs/cuda/layer_input_launcher.h"

#include "kernels/cuda/pointwise/pointwise.h"

namespace glyd::cuda {

absl::Status LaunchLayerInputs(Queue& queue, const MixLayerInputs& mix, const Pass& pass,
                               const Step& step, const DeviceWeights& weights,
                               const Workspace& workspace) {
  return Launch(queue, MixLayerInputsArgs{.rows = pass.rows,
                                          .tokens = pass.tokens,
                                          .slots = workspace.slots,
                                          .table = weights.matrix(mix.table),
                                          .width = step.vectors[mix.norm].shape.rows,
                                          .norm = weights.vector(mix.norm),
                                          .epsilon = step.norm_epsilon,
                                          .inputs = workspace.floats[mix.output]});
}

absl::Status LaunchLayerInput(Queue& queue, const GateLayerInput& gate, const Pass& pass,
                              const Step& step, const Workspace& workspace) {
  const int width = step.buffers[gate.output].width;
  const TokenRows<float>& all = workspace.floats[gate.inputs];
  return Launch(queue, GateLayerInputArgs{.tokens = pass.tokens,
                                          .width = width,
                                          .gates = workspace.floats[gate.gates],
                                          .inputs = {all.data + gate.part * width, all.stride},
                                          .out = workspace.rounded[gate.output]});
}

}  // namespace glyd::cuda
