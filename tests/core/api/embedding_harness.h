// glyd_embed as a test likes it.
#pragma once

#include <string>
#include <vector>

#include "tests/core/api/harness.h"

namespace glyd {

using Texts = std::vector<std::string>;

struct Embedded {
  std::vector<float> values;
  std::vector<size_t> token_counts;

  bool operator==(const Embedded&) const = default;
};

inline glyd_error* TryEmbed(glyd_model* model, const Texts& texts, const glyd_options* options,
                            Embedded* kept = nullptr) {
  Embedded dropped;
  Embedded& result = kept ? *kept : dropped;
  std::vector<const char*> starts;
  std::vector<size_t> lengths;
  for (const std::string& text : texts) {
    starts.push_back(text.data());
    lengths.push_back(text.size());
  }
  result.token_counts.resize(texts.size());
  result.values.resize(texts.size() * 100);
  size_t count = 0;
  glyd_error* error =
      glyd_embed(model, starts.data(), lengths.data(), texts.size(), result.token_counts.data(),
                 options, result.values.data(), result.values.size(), &count);
  result.values.resize(count);
  return error;
}

inline Embedded Embed(glyd_model* model, const Texts& texts, const Settings& settings = {}) {
  Embedded result;
  Must(TryEmbed(model, texts, Options(settings), &result));
  return result;
}

}  // namespace glyd
