#include "core/text/tokenizer/pre_tokenizer.h"

#include "absl/strings/str_replace.h"
#include "core/text/tokenizer/byte_spelling.h"
#include "core/text/tokenizer/limits.h"

namespace glyd {
namespace {

using Behavior = PreTokenizerStep::Behavior;
using Kind = PreTokenizerStep::Kind;

// Whether two neighbouring stretches, each a match or not, belong to one word.
bool Joins(Behavior behavior, bool left_matches, bool right_matches) {
  if (behavior == Behavior::kMergedWithPrevious) return !left_matches && right_matches;
  if (behavior == Behavior::kMergedWithNext) return left_matches && !right_matches;
  return behavior == Behavior::kContiguous && left_matches == right_matches;
}

// Takes each word through all the steps before it looks for the next, so no list is ever built.
class WordCutter {
 public:
  WordCutter(const PreTokenizer& steps, size_t text_bytes, RegexSearcher& searcher,
             WordVisitor visit)
      : steps_(steps),
        searcher_(searcher),
        visit_(visit),
        limit_(kMaxGrowth * (text_bytes + 1)),
        rewritten_(steps.size()),
        bytes_seen_(steps.size() + 1) {}

  absl::Status Cut(size_t index, std::string_view word, bool at_start) {
    if (word.empty()) return absl::OkStatus();
    bytes_seen_[index] += word.size();
    GLYD_RETURN_IF_ERROR(CheckLimit("bytes of pre-tokenized text", bytes_seen_[index], limit_));
    if (index == steps_.size()) return visit_(word);

    const PreTokenizerStep& step = steps_[index];
    std::string& out = rewritten_[index];
    out.clear();
    switch (step.kind) {
      case Kind::kSplit:
        return Split(index, word, at_start);
      case Kind::kByteLevel:
        AppendByteLevel(word, out);
        break;
      case Kind::kReplaceSpaces:
        out = absl::StrReplaceAll({word.data(), word.size()}, {{" ", step.marker}});
        break;
      case Kind::kPrefix:
      case Kind::kPrefixFirstWord:
        if ((at_start || step.kind == Kind::kPrefix) && !word.starts_with(step.marker)) {
          out = step.marker;
        }
        out += word;
        break;
    }
    return Cut(index + 1, out, at_start);
  }

 private:
  absl::Status Split(size_t index, std::string_view text, bool at_start) {
    const PreTokenizerStep& step = steps_[index];
    size_t start = 0;  // the word so far
    size_t end = 0;
    bool last_matches = false;
    const auto finish_word = [&] {
      if (step.behavior == Behavior::kRemoved && last_matches) return absl::OkStatus();
      return Cut(index + 1, text.substr(start, end - start), at_start && start == 0);
    };
    const auto add_stretch = [&](size_t stretch_end, bool matches) {
      if (!Joins(step.behavior, last_matches, matches)) {
        GLYD_RETURN_IF_ERROR(finish_word());
        start = end;
      }
      end = stretch_end;
      last_matches = matches;
      return absl::OkStatus();
    };
    const auto add_match = [&](size_t match_start, size_t match_end) {
      if (match_start > end) GLYD_RETURN_IF_ERROR(add_stretch(match_start, step.invert));
      return add_stretch(match_end, !step.invert);
    };
    GLYD_RETURN_IF_ERROR(searcher_.ForEachMatch(*step.pattern, text, add_match));
    if (end < text.size()) GLYD_RETURN_IF_ERROR(add_stretch(text.size(), step.invert));
    return finish_word();
  }

  const PreTokenizer& steps_;
  RegexSearcher& searcher_;
  WordVisitor visit_;
  size_t limit_;
  std::vector<std::string> rewritten_;  // each step's latest output
  std::vector<size_t> bytes_seen_;      // and its input so far
};

}  // namespace

absl::Status ForEachWord(const PreTokenizer& pre_tokenizer, std::string_view text, bool at_start,
                         RegexSearcher& searcher, WordVisitor visit) {
  return WordCutter(pre_tokenizer, text.size(), searcher, visit).Cut(0, text, at_start);
}

}  // namespace glyd
