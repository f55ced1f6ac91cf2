#include "core/text/token_index.h"

#include <algorithm>

#include "core/text/replies/arguments.h"

namespace glyd {
namespace {

std::vector<std::string_view> ShownBytes(const Spelling& spelling, int size) {
  std::vector<std::string_view> tokens(size);
  for (int32_t token = 0; token < size; ++token) tokens[token] = spelling.StretchOf(token).text;
  return tokens;
}

}  // namespace

TokenIndex::TokenIndex(const Tokenizer& tokenizer, const ReplyForm& form, int size)
    : vocabulary(ShownBytes({&tokenizer, form}, size)),
      closing(form.thinking.close.text.size(), -1) {
  const Spelling spelling{&tokenizer, form};
  const std::string_view close = form.thinking.close.text;
  const char last_of_arguments =
      form.call.notation == schema::Notation::kXml ? kEndOfXmlArguments.back() : '}';
  for (int32_t id = 0; id < size; ++id) {
    const std::string_view bytes = spelling.StretchOf(id).text;
    if (bytes.empty()) continue;
    by_bytes.push_back({bytes, id});
    if (bytes.find(last_of_arguments) < bytes.size() - 1) past_arguments.push_back({bytes, id});
    const auto holds = [&](const Marker& marker) {
      return !marker.text.empty() && bytes.find(marker.text) != bytes.npos;
    };
    if (holds(form.thinking.open) || holds(form.thinking.close) || holds(form.call.open)) {
      with_marker.push_back({bytes, id});
      overruns_marker |= !form.IsMarker(bytes);
    }
    // Among equals the last is taken, because byte fallbacks come first.
    for (size_t at = close.find(bytes); at != close.npos; at = close.find(bytes, at + 1)) {
      if (bytes.size() >= tokenizer.TokenBytes(closing[at]).size()) closing[at] = id;
    }
  }
  std::ranges::sort(by_bytes, {}, &Token::bytes);
}

}  // namespace glyd
