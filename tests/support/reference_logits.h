// transformers' float32 logits for the test models, as tests/reference/record_models.py records
// them. A model is accurate enough when RelativeError(its logits) <= bf16_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <ostream>
#include <string>
#include <vector>

#include "absl/types/span.h"

namespace glyd {

struct ReferenceModel {
  std::string name;  // letters, digits and underscores, so it can name a test
  std::filesystem::path folder;
  int vocabulary = 0;
  std::vector<int32_t> tokens;

  // RelativeError of transformers' own logits in bf16.
  double bf16_error = 0;

  // The float32 logits are recorded for these token ids, position by position.
  std::vector<int> columns;
  std::vector<float> logits;

  // The real model alone: the chat prompt that asks "What is the capital of France?", and the
  // greedy reply in float32, its end token included.
  std::vector<int32_t> prompt;
  std::vector<int32_t> reply;

  // |all - float32| / |float32|, as Euclidean lengths over the recorded values. `all_logits` is
  // [tokens.size()][vocabulary]; any other size, or a NaN, gives infinity.
  double RelativeError(absl::Span<const float> all_logits) const;
};

// Prints the name, for testing::PrintToStringParamName.
void PrintTo(const ReferenceModel& model, std::ostream* out);

// The tiny random checkpoints of tests/data/models, by name.
const std::vector<ReferenceModel>& ReferenceModels();
const ReferenceModel& ReferenceModelNamed(const std::string& name);

// SmolLM2-135M-Instruct, whose checkpoint is in `folder`.
ReferenceModel RealReferenceModel(const std::filesystem::path& folder);

}  // namespace glyd
