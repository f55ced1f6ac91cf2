// The second stage of encoding: cuts text into words, which no token crosses.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/text/tokenizer/regex.h"
#include "kernels/base/status.h"

namespace glyd {

// Each of tokenizer.json's pre-tokenizers is one or more of these.
struct PreTokenizerStep {
  enum class Kind {
    kSplit,           // at the matches of `pattern`
    kByteLevel,       // spell each byte as a character
    kReplaceSpaces,   // with `marker`
    kPrefix,          // start each word with `marker`, unless it does
    kPrefixFirstWord  // the same, at the start of the whole text alone
  };

  // What becomes of a match.
  enum class Behavior { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

  Kind kind;
  std::string marker;
  std::optional<Regex> pattern;
  Behavior behavior = Behavior::kIsolated;
  bool invert = false;  // what lies between the matches counts as the matches
};

using PreTokenizer = std::vector<PreTokenizerStep>;
using WordVisitor = absl::FunctionRef<absl::Status(std::string_view word)>;

// Visits the words of `text` in order. `at_start`: nothing of the whole text precedes it.
absl::Status ForEachWord(const PreTokenizer& pre_tokenizer, std::string_view text, bool at_start,
                         RegexSearcher& searcher, WordVisitor visit);

}  // namespace glyd
