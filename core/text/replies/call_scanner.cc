#include "core/text/replies/call_scanner.h"

#include "absl/strings/ascii.h"

namespace glyd {
namespace {

// Bounds, so that a model that is held to the pattern comes to its end.
constexpr size_t kLongestGap = 16;
constexpr size_t kLongestId = 40;
constexpr size_t kUsualIdLength = 9;

}  // namespace

CallScanner::CallScanner(const CallForm& form, absl::Span<const Tool> tools, Strictness strictness)
    : form_(&form), tools_(tools), strictness_(strictness), arguments_(form.notation) {
  MoveTo(0);
}

bool CallScanner::lacks_only_closing_marker() const {
  return at_ <= form_->pattern.size() &&
         form_->pattern.find_first_not_of("~ \n", at_) == std::string_view::npos;
}

CallScanner::Role CallScanner::Take(char byte) {
  while (at_ < form_->pattern.size()) {
    if (const std::optional<Role> role = TakeAtSymbol(byte)) return *role;
  }
  if (done() || byte != form_->close[at_ - form_->pattern.size()]) return Role::kRefused;
  ++at_;
  return Role::kClosingMarker;
}

std::optional<CallScanner::Role> CallScanner::TakeAtSymbol(char byte) {
  switch (form_->pattern[at_]) {
    case '~':
    case ' ':
    case '\n':
      return TakeGap(byte);
    case '@':
      return TakeName(byte);
    case '#':
      return TakeId(byte);
    case '(':
      return Choose(byte);
    case '%':
      arguments_.Take(byte);
      if (arguments_.done()) MoveTo(at_ + 1);
      return Role::kArguments;
    default:
      return TakeLiteral(byte);
  }
}

CallScanner::Role CallScanner::TakeLiteral(char byte) {
  if (byte != form_->pattern[at_]) return Role::kRefused;
  MoveTo(at_ + 1);
  return Role::kFrame;
}

std::optional<CallScanner::Role> CallScanner::TakeGap(char byte) {
  if (strictness_ == Strictness::kExact) {
    if (form_->pattern[at_] != '~') return TakeLiteral(byte);
  } else if (IsWhiteSpace(byte) && taken_++ < kLongestGap) {
    return Role::kFrame;
  }
  MoveTo(at_ + 1);
  return std::nullopt;
}

std::optional<CallScanner::Role> CallScanner::TakeName(char byte) {
  const char after = form_->pattern[at_ + 1];
  if (strictness_ == Strictness::kAnyName && byte != after) return Role::kFrame;
  std::optional<size_t> whole;
  for (size_t i = 0; i < tools_.size(); ++i) {
    const std::string_view name = after == '"' ? tools_[i].name_in_json : tools_[i].name;
    if (!name.starts_with(name_)) continue;
    if (name.size() == name_.size()) {
      if (!whole) whole = i;
    } else if (name[name_.size()] == byte) {
      name_ = name.substr(0, name_.size() + 1);
      return Role::kFrame;
    }
  }
  if (!whole && strictness_ != Strictness::kAnyName) return Role::kRefused;
  tool_ = whole;
  MoveTo(at_ + 1);
  return std::nullopt;
}

std::optional<CallScanner::Role> CallScanner::TakeId(char byte) {
  const bool exact = strictness_ == Strictness::kExact;
  const bool fits = absl::ascii_isalnum(byte) || (!exact && (byte == '_' || byte == '-'));
  if (fits && taken_++ < (exact ? kUsualIdLength : kLongestId)) return Role::kFrame;
  if (taken_ < (exact ? kUsualIdLength : 1)) return Role::kRefused;
  MoveTo(at_ + 1);
  return std::nullopt;
}

std::optional<CallScanner::Role> CallScanner::Choose(char byte) {
  const std::string_view pattern = form_->pattern;
  const size_t start = pattern.find('|', at_) + 1;
  const std::string_view other = pattern.substr(start, pattern.find(')', start) - start);
  const bool is_open = other.ends_with('&')
                           ? may_repeat_
                           : strictness_ != Strictness::kExact || other.find('#') != other.npos;
  MoveTo(is_open && other.starts_with(byte) ? start : at_ + 1);
  return std::nullopt;
}

void CallScanner::MoveTo(size_t at) {
  const std::string_view pattern = form_->pattern;
  taken_ = 0;
  for (at_ = at; at_ < pattern.size(); ++at_) {
    const char symbol = pattern[at_];
    if (symbol == '!') {
      is_call_ = true;
    } else if (symbol == '|') {
      at_ = pattern.find(')', at_);
    } else if (symbol == '&') {
      at_ = pattern.find('^');
      ++index_;
      name_ = {};
      tool_.reset();
      arguments_ = ArgumentsReader(form_->notation);
    } else if (symbol != '^' && symbol != ')') {
      return;
    }
  }
}

}  // namespace glyd
