// Tokenizers small enough to read, for tests of one behaviour each.
#pragma once

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/text/tokenizer/tokenizer.h"

namespace glyd {

enum TinyId { kA, kB, kAb, kSpace, kLess, kGreater, kLessA, kTag, kC3, kA9, kMark, kFirstAdded };

// `members` and `model_members` each start with a comma, and replace any of the same name.
inline std::string TinyJson(const std::string& members = "",
                            const std::string& model_members = "") {
  return absl::StrCat(R"({"decoder": {"type": "Fuse"}, "model": {"type": "BPE",
      "vocab": {"a": 0, "b": 1, "ab": 2, " ": 3, "<": 4, ">": 5, "<a": 6, "<a>": 7,
                "<0xC3>": 8, "<0xA9>": 9, "▁": 10},
      "merges": ["a b", "< a", "<a >"])",
                      model_members, "}", members, "}");
}

inline absl::StatusOr<std::unique_ptr<Tokenizer>> Tiny(const std::string& members = "",
                                                       const std::string& model_members = "") {
  return Tokenizer::Parse(TinyJson(members, model_members));
}

inline std::string SplitAt(const std::string& regex) {
  return absl::StrCat(R"(, "pre_tokenizer": {"type": "Split", "pattern": {"Regex": ")", regex,
                      "\"}}");
}

}  // namespace glyd
