// A recurrent layer: convolution, gated delta rule, norm and gate. A token's output has the same
// bits whichever of these calls computes it, and among whatever others.
//
// Both first replay from a trailing page whatever a run's states lack. They store each token's
// inputs in its page, and the state at the start of each page, where the table has one.
#pragma once

#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/recurrent/recurrence_kernels.h"

namespace glyd::cuda {

// For runs of a few tokens.
absl::Status RecurInStep(Queue& queue, const RecurrenceArgs& args);
absl::Status RecurInPrompt(Queue& queue, const RecurrenceArgs& args);

}  // namespace glyd::cuda
