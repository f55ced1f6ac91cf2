#include "core/text/tokenizer/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <cstdlib>
#include <string>

#include "core/text/tokenizer/limits.h"
#include "core/text/tokenizer/unicode.h"

namespace glyd {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string Pcre2Message(int error) {
  PCRE2_UCHAR message[256];
  pcre2_get_error_message(error, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

PCRE2_SPTR Units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

// PCRE2's own limit starts afresh at each position, so it would let quadratic searches through.
struct Allowance {
  int64_t steps;
  size_t start = 0;  // of the latest attempt at a match
  size_t position = 0;

  static int Spend(pcre2_callout_block* block, void* data) {
    auto& allowance = *static_cast<Allowance*>(data);
    if (block->start_match != allowance.start)
      allowance.position = allowance.start = block->start_match;
    const auto moved = static_cast<int64_t>(block->current_position - allowance.position);
    allowance.steps -= 1 + std::abs(moved);
    allowance.position = block->current_position;
    return allowance.steps < 0 ? PCRE2_ERROR_MATCHLIMIT : 0;
  }
};

}  // namespace

absl::StatusOr<Regex> Regex::Compile(std::string_view pattern) {
  GLYD_RETURN_IF_ERROR(CheckLimit("bytes in a pattern", pattern.size(), kMaxPatternBytes));
  GLYD_ASSIGN_OR_RETURN(const std::string translated, TranslateRegex(pattern));
  return CompilePcre2(translated, PCRE2_UCP | PCRE2_MULTILINE);
}

absl::StatusOr<Regex> Regex::Literal(std::string_view text) {
  GLYD_RETURN_IF_ERROR(CheckLimit("bytes in a pattern", text.size(), kMaxPatternBytes));
  return CompilePcre2(text, PCRE2_LITERAL);
}

absl::StatusOr<Regex> Regex::CompilePcre2(std::string_view pattern, uint32_t options) {
  int error = 0;
  size_t offset = 0;
  pcre2_code* code =
      pcre2_compile(Units(pattern), pattern.size(), options | PCRE2_UTF, &error, &offset, nullptr);
  if (code == nullptr) return errors::Unsupported(Pcre2Message(error));
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // where this fails, PCRE2 interprets
  Regex regex;
  regex.code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
  return regex;
}

struct RegexSearcher::State {
  Allowance allowance;
  Owned<pcre2_match_data> match{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  // Backtracking stays off the caller's stack, which may be small.
  Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(32 << 10, kMaxRegexMemory, nullptr),
                               pcre2_jit_stack_free};
};

RegexSearcher::RegexSearcher(size_t text_bytes)
    : state_(new State{{kRegexSteps + kRegexStepsPerByte * static_cast<int64_t>(text_bytes)}}) {
  pcre2_match_context* context = state_->context.get();
  if (context == nullptr) return;
  pcre2_set_callout(context, Allowance::Spend, &state_->allowance);
  pcre2_set_match_limit(context, UINT32_MAX);
  pcre2_set_heap_limit(context, kMaxRegexMemory >> 10);
  pcre2_jit_stack_assign(context, nullptr, state_->stack.get());
}

RegexSearcher::~RegexSearcher() = default;

absl::Status RegexSearcher::ForEachMatch(const Regex& regex, std::string_view text, Visitor visit) {
  if (!state_->match || !state_->context) {
    return errors::OutOfMemory("no memory to search with the tokenizer's pattern");
  }
  size_t last_end = std::string_view::npos;
  for (size_t from = 0;;) {
    state_->allowance.position = state_->allowance.start = from;
    const int result = pcre2_match(regex.code_.get(), Units(text), text.size(), from,
                                   PCRE2_NO_UTF_CHECK, state_->match.get(), state_->context.get());
    if (result == PCRE2_ERROR_NOMATCH) return absl::OkStatus();
    if (result < 0) {
      return errors::PastLimit("a pattern in tokenizer.json passed the limit on its work: ",
                               Pcre2Message(result));
    }
    const size_t* span = pcre2_get_ovector_pointer(state_->match.get());
    if (span[1] != last_end) {
      from = last_end = span[1];
      GLYD_RETURN_IF_ERROR(visit(span[0], last_end));
    } else if (from < text.size()) {  // an empty match where the last one ended does not count
      from += FirstCharacter(text.substr(from)).size;
    } else {
      return absl::OkStatus();
    }
  }
}

}  // namespace glyd
