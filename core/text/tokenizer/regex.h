// Searches text with tokenizer.json's patterns, doing no more work than the text's size allows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "kernels/base/status.h"

struct pcre2_real_code_8;

namespace glyd {

// The PCRE2 pattern that means the same as one of Oniguruma's, for PCRE2_UTF, PCRE2_UCP and
// PCRE2_MULTILINE. It has a callout after each repetition and each `|`, where work is counted. A
// construct that is not known to carry over is kUnsupported; one that is malformed may be left for
// PCRE2 to report.
absl::StatusOr<std::string> TranslateRegex(std::string_view pattern);

class Regex {
 public:
  // `pattern` is in Oniguruma's syntax.
  static absl::StatusOr<Regex> Compile(std::string_view pattern);
  static absl::StatusOr<Regex> Literal(std::string_view text);

 private:
  friend class RegexSearcher;

  static absl::StatusOr<Regex> CompilePcre2(std::string_view pattern, uint32_t options);

  std::shared_ptr<const pcre2_real_code_8> code_;
};

// One thread's memory and allowance of work, for all the searches in one text.
class RegexSearcher {
 public:
  using Visitor = absl::FunctionRef<absl::Status(size_t start, size_t end)>;

  explicit RegexSearcher(size_t text_bytes);
  ~RegexSearcher();

  // Visits the matches in `text`, which is UTF-8, from left to right. `visit` may search too.
  absl::Status ForEachMatch(const Regex& regex, std::string_view text, Visitor visit);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace glyd
