#include "core/engine/token_index.h"

#include <string_view>

namespace glyd {
namespace {

std::vector<std::string_view> ShownBytes(const Spelling& spelling, int size) {
  std::vector<std::string_view> tokens(size);
  for (int32_t token = 0; token < size; ++token) {
    if (spelling.Shows(token)) tokens[token] = spelling.tokenizer->TokenBytes(token);
  }
  return tokens;
}

}  // namespace

TokenIndex::TokenIndex(const Tokenizer& tokenizer, const ReplyForm& form, int size)
    : vocabulary(ShownBytes({&tokenizer, form}, size)), closing(form.thinking.close.size(), -1) {
  if (!form.thinks()) return;
  const Spelling spelling{&tokenizer, form};
  const std::string_view marker = form.thinking.close;
  for (int32_t token = 0; token < size; ++token) {
    const std::string_view bytes = tokenizer.TokenBytes(token);
    if (bytes.empty()) continue;
    if (bytes.find(marker.back()) < bytes.size() - 1) overruns.push_back(token);
    if (!spelling.Shows(token)) continue;
    if (bytes.size() <= 2 && bytes.find_first_not_of(kWhiteSpace) == bytes.npos) {
      blanks.push_back(token);
    }
    // Among equals the last is taken, because byte fallbacks come first.
    for (size_t at = marker.find(bytes); at != marker.npos; at = marker.find(bytes, at + 1)) {
      if (bytes.size() >= tokenizer.TokenBytes(closing[at]).size()) closing[at] = token;
    }
  }
}

}  // namespace glyd
