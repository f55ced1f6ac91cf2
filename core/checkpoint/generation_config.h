// How a model's publisher says to sample from it, and where its replies end.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "kernels/base/status.h"

namespace glyd {

struct GenerationDefaults {
  float temperature = 0;  // 0 is greedy
  int top_k = 0;  // 0 keeps every token; the filters are set even where greedy leaves them idle
  float top_p = 1;
  float min_p = 0;
  float repetition_penalty = 1;

  // Those of config.json and generation_config.json together, ascending.
  std::vector<int32_t> end_tokens;
};

// What transformers' generate() applies when it is given no settings. generation_config.json may be
// absent.
absl::StatusOr<GenerationDefaults> ReadGenerationDefaults(const std::filesystem::path& folder);

}  // namespace glyd
