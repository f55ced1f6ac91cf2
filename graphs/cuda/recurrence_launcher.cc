#include "graphs/cuda/recurrence_launcher.h"

namespace glyd::cuda {

static_assert(RecurrencePlan<RecurrenceForm::kAnyShape>::kKeySize >= kMaxHeadSize &&
              RecurrencePlan<RecurrenceForm::kAnyShape>::kTaps >= kMaxTaps &&
              kMostValueSize >= kMaxHeadSize);

absl::Status LaunchRecurrence(Queue& queue, const Recur& recur, const Pass& pass, const Step& step,
                              const DeviceWeights& weights, const Workspace& workspace) {
  const RecurrentPart& part = workspace.cache.PartOf(recur.cache_layer);
  const RecurrenceArgs args{.rows = pass.rows,
                            .tokens = pass.tokens,
                            .runs = workspace.recurrent_runs,
                            .most_runs = pass.chunks > 0 ? pass.chunks : pass.tokens,
                            .shape = recur.shape,
                            .page_offset = part.offset,
                            .state_offset = part.state_offset,
                            .input = workspace.floats[recur.input],
                            .filters = weights.vector(recur.filters),
                            .log_rates = weights.vector(recur.log_rates),
                            .step_biases = weights.vector(recur.step_biases),
                            .norm = weights.vector(recur.norm),
                            .epsilon = step.norm_epsilon,
                            .page_tables = workspace.page_tables[PageKind::kTrailing],
                            .out = workspace.rounded[recur.output]};
  return pass.chunks > 0 ? RecurInPrompt(queue, args) : RecurInStep(queue, args);
}

}  // namespace glyd::cuda
