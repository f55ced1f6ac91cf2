#include "tools/client/embeddings.h"

#include <charconv>

#include "absl/strings/str_join.h"

namespace glyd::cli {
namespace {

// With no room for vectors, it only counts tokens.
void Call(glyd_model* model, absl::Span<const std::string_view> texts, const Options& options,
          Embeddings& result) {
  std::vector<const char*> starts;
  std::vector<size_t> lengths;
  for (const std::string_view text : texts) {
    starts.push_back(text.data());
    lengths.push_back(text.size());
  }
  result.token_counts.resize(texts.size());
  size_t count = 0;
  Check(glyd_embed(model, starts.data(), lengths.data(), texts.size(), result.token_counts.data(),
                   options.get(), result.values.empty() ? nullptr : result.values.data(),
                   result.values.size(), &count));
}

}  // namespace

size_t EmbeddingDimensions(glyd_model* model, const Options& options) {
  const char* const text = "";
  size_t count = 0;
  Check(glyd_embed(model, &text, nullptr, 1, nullptr, options.get(), nullptr, 0, &count));
  return count;
}

void CheckTexts(glyd_model* model, absl::Span<const std::string_view> texts,
                const Options& options) {
  Embeddings counts;
  Call(model, texts, options, counts);
}

Embeddings Embed(glyd_model* model, absl::Span<const std::string_view> texts,
                 const Options& options) {
  Embeddings result{.dimensions = EmbeddingDimensions(model, options)};
  result.values.resize(texts.size() * result.dimensions);
  Call(model, texts, options, result);
  return result;
}

std::string JoinFloats(absl::Span<const float> values) {
  return absl::StrJoin(values, ",", [](std::string* out, float value) {
    char digits[32];
    out->append(digits, std::to_chars(digits, std::end(digits), value).ptr);
  });
}

}  // namespace glyd::cli
