// Where the tokens of a prompt pass stand in the workspace, and which of them are needed to the
// end.
#pragma once

#include <vector>

#include "graphs/executor.h"
#include "graphs/step.h"
#include "kernels/cuda/attention/attention.h"

namespace glyd::cuda {

// The tokens that go through the operations together.
struct Pass {
  Row* rows;  // on the device
  int tokens;
  absl::Span<const TokenRun> runs;  // the first tokens, which attend in tiles
  StepForm form;                    // for the others
  int chunks = 0;                   // of a prompt pass; a step has none
};

struct PassPlan {
  // First those of `runs`, which attend in tiles. The others attend as a step's rows do, which is
  // faster for a few tokens, and far faster after a long context.
  std::vector<Row> rows;
  std::vector<TokenRun> runs;

  // Of most tokens the last layer needs only keys and values. If it `narrows`, it moves the `kept`
  // ones to the front, and goes on with those alone.
  bool narrows = false;
  std::vector<int> kept;
  std::vector<Row> kept_rows;

  // After the last layer: where each chunk's tokens end, and the tokens that sample.
  std::vector<int> ends;
  std::vector<int> sampled;
  std::vector<Row> sampled_rows;
};

// The room in attention's parts that PlanPass() cannot do without. A decode step would need it too.
size_t SplitsOfSingleTokens(absl::Span<const PromptChunk> chunks);

// The plan needs no more than that many `splits` of room.
PassPlan PlanPass(absl::Span<const PromptChunk> chunks, const Step& step, size_t splits);

}  // namespace glyd::cuda
