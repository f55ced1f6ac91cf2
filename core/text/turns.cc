#include "core/text/turns.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/text/jinja/json.h"

namespace glyd {
namespace {

using jinja::ListIn;
using jinja::Value;

bool HasRole(const Value& message, std::string_view role) {
  return absl::AsciiStrToLower(std::string(jinja::TextIn(message, "role"))) == role;
}

bool IsInstruction(const Value& message) {
  return HasRole(message, "system") || HasRole(message, "developer");
}

bool IsFromCaller(const Value& message) {
  return IsInstruction(message) || HasRole(message, "user");
}

// Whether a turn starts at `first`, where a run of messages from the user and the system does.
bool StartsTurn(absl::Span<const Value> messages, size_t first) {
  // Some models are given a call's results as a user's message.
  if (!ListIn(messages[first - 1], "tool_calls").empty()) return false;
  bool has_user = false;
  size_t end = first;
  for (; end < messages.size() && IsFromCaller(messages[end]); ++end) {
    has_user |= HasRole(messages[end], "user");
  }
  return has_user && (end == messages.size() || HasRole(messages[end], "assistant"));
}

}  // namespace

Turns::Turns(Value request) : request_(std::move(request)) {
  const absl::Span<const Value> messages = ListIn(request_, "messages");
  size_t first = 0;
  while (first < messages.size() && IsInstruction(messages[first])) ++first;
  starts_.push_back({first, 0});
  for (size_t i = first; i < messages.size(); ++i) {
    if (i > first && !IsFromCaller(messages[i - 1]) && StartsTurn(messages, i)) {
      starts_.push_back({i, bytes_});
    }
    bytes_ += jinja::WriteJson(messages[i]).size();
  }
}

Value Turns::Without(int dropped) const {
  const absl::Span<const Value> messages = ListIn(request_, "messages");
  jinja::Items kept(messages.begin(), messages.begin() + starts_.front().message);
  kept.insert(kept.end(), messages.begin() + starts_[dropped].message, messages.end());
  return jinja::With(request_, "messages", Value::List(std::move(kept)));
}

// The cut is at the turn that passes the highest power of two in its offset. That depends only on
// the turns before it, so it stays the choice until it no longer fits or a higher one comes in
// range.
int Turns::SteadyCut(int least) const {
  if (least == 0) return 0;
  const auto changed_bits = [&](int turn) {
    return starts_[turn - 1].offset ^ starts_[turn].offset;
  };
  const size_t halfway = (starts_[least].offset + bytes_) / 2;
  int best = least;
  for (int turn = least + 1; turn < count() && starts_[turn].offset <= halfway; ++turn) {
    if (changed_bits(turn) > changed_bits(best)) best = turn;
  }
  return best;
}

}  // namespace glyd
