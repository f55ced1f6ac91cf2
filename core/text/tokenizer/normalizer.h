// The first stage of encoding: rewrites text before it is cut up.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/tokenizer/regex.h"
#include "kernels/base/status.h"

namespace glyd {

// Facts about where a byte of text came from. A byte made from several has the flags of all.
enum Provenance : char {
  kAfterStart = 1,    // not from the first character of the whole text
  kFromMessage = 2,   // not written by the chat template
  kFromOutsider = 4,  // written by a user or a tool
};

// Text, with the Provenance flags of each of its bytes.
struct TracedView {
  std::string_view text;
  std::string_view flags;

  TracedView Slice(size_t start, size_t end) const {
    return {text.substr(start, end - start), flags.substr(start, end - start)};
  }

  char AllFlags() const;
};

struct TracedText {
  std::string text;
  std::string flags;

  TracedView view() const { return {text, flags}; }
  void Append(TracedView more);
  void Append(std::string_view more, char their_flags);
};

struct NormalizerStep {
  enum class Kind { kNfc, kNfd, kNfkc, kNfkd, kLowercase, kStrip, kPrepend, kReplace };

  Kind kind;
  std::string content;           // kPrepend and kReplace
  std::optional<Regex> pattern;  // kReplace
  bool left = false;             // kStrip
  bool right = false;
};

using Normalizer = std::vector<NormalizerStep>;

absl::StatusOr<TracedText> Normalize(const Normalizer& normalizer, TracedView input,
                                     RegexSearcher& searcher);

}  // namespace glyd
