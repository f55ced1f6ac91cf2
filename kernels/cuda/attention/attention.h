// Grouped-query attention over a paged cache, with the query and key norms and RoPE before it.
#pragma once

#include "kernels/cuda/attention/attention_kernels.h"
#include "kernels/cuda/driver/queue.h"

namespace glyd::cuda {

// Each row by itself, at any position of any slot.
absl::Status AttendInStep(Queue& queue, const AttentionArgs& args);

// Rows at consecutive positions of one slot.
absl::Status AttendInPrompt(Queue& queue, const AttentionArgs& args);

}  // namespace glyd::cuda
