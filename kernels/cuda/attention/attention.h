// Grouped-query attention over a paged cache, with norms and RoPE before it and gates after it. A
// token's output has the same bits whichever of these calls computes it, and among whatever others.
// No call reads an entry of a page table that lies before every one of its tokens' windows.
#pragma once

#include "kernels/cuda/attention/attention_kernels.h"
#include "kernels/cuda/driver/queue.h"

namespace glyd::cuda {

// Which kernels a step launches. A graph serves the steps of one form.
enum class StepForm {
  kShort,   // every row is in its first split
  kLong,    // a second kernel joins the splits
  kDrafts,  // the same, and a slot's rows read its cache once between them
};
inline constexpr int kStepForms = 3;

StepForm ChooseStepForm(absl::Span<const Row> rows, const HeadShape& shape,
                        const Capabilities& can);

// For one layer in a step of that form: a window may leave it too few jobs to share their reading.
StepForm FormOfLayer(StepForm form, const AttentionArgs& args, const Capabilities& can);

// How many splits' room the rows need in AttentionArgs::parts.
size_t CountSplits(absl::Span<const Row> rows);

// For up to kMaxRows. It reads older positions without waiting for earlier kernels.
absl::Status AttendInStep(Queue& queue, const AttentionArgs& args, StepForm form);

// Of runs that follow one another from the first token on.
inline int CountTokens(absl::Span<const TokenRun> runs) {
  return runs.empty() ? 0 : runs.back().first_token + runs.back().tokens;
}

// `runs` are of different slots, and cover the tokens.
absl::Status AttendInPrompt(Queue& queue, const AttentionArgs& args,
                            absl::Span<const TokenRun> runs);

// Only stores the tokens' keys and values, which the calls above also do.
absl::Status StoreKeysAndValues(Queue& queue, const AttentionArgs& args);

}  // namespace glyd::cuda
