// The logits that a configuration must come close to before it is timed: those of the first one
// that ran the same tokens.
#pragma once

#include <filesystem>
#include <map>
#include <utility>
#include <vector>

namespace glyd::bench {

class ReferenceLogits {
 public:
  // Through `folder`, unless it is empty, several processes share one reference.
  explicit ReferenceLogits(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // For the logits after the synthetic text's first `tokens`. Throws WrongResult, or gives the
  // relative error.
  double Check(int tokens, const std::vector<float>& logits);

 private:
  std::filesystem::path folder_;
  std::map<int, std::vector<float>> expected_;
};

// For a token that a batch chose greedily, and the logits of its sequence alone. Throws
// WrongResult.
void RequireLikeliest(int32_t token, const std::vector<float>& logits);

}  // namespace glyd::bench
