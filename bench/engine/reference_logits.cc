#include "bench/engine/reference_logits.h"

#include <algorithm>
#include <fstream>
#include <numeric>

#include "bench/support/outcome.h"
#include "tools/client/console.h"

namespace glyd::bench {
namespace {

// Rounding moves the logits by a few hundredths; a wrong kernel moves them by their own size.
constexpr double kMostLogitsError = 0.25;

}  // namespace

double ReferenceLogits::Check(int tokens, const std::vector<float>& logits) {
  RequireClose(logits, logits, 0);  // NaNs must not become the reference
  auto [entry, is_new] = expected_.try_emplace(tokens, logits);
  std::vector<float>& expected = entry->second;
  if (is_new && !folder_.empty()) {
    const std::filesystem::path path = folder_ / (std::to_string(tokens) + ".f32");
    const bool known = std::filesystem::exists(path);
    std::fstream file(path, std::ios::binary | (known ? std::ios::in : std::ios::out));
    char* bytes = reinterpret_cast<char*>(expected.data());
    const auto size = static_cast<std::streamsize>(expected.size() * sizeof(float));
    if (known ? !file.read(bytes, size) : !file.write(bytes, size).flush()) {
      cli::ThrowSystemError("cannot use " + path.string());
    }
  }
  return RequireClose(logits, expected, kMostLogitsError);
}

void RequireLikeliest(int32_t token, const std::vector<float>& logits) {
  const double highest = *std::ranges::max_element(logits);
  const double mean = std::accumulate(logits.begin(), logits.end(), 0.0) / std::ssize(logits);
  if (highest - logits[token] <= kMostLogitsError * (highest - mean)) return;
  throw WrongResult("the batch chose a token that is unlikely for its sequence alone");
}

}  // namespace glyd::bench
