#include "core/text/jinja/budget.h"

#include <cstdlib>

#include "core/text/jinja/unicode.h"

namespace glyd::jinja {
namespace {

constexpr size_t kMaxMessagePart = 1000;  // in code points

thread_local Budget* current = nullptr;

intptr_t StackPosition() { return reinterpret_cast<intptr_t>(__builtin_frame_address(0)); }

[[noreturn]] void FailAtLimit(std::string_view what, int64_t limit, std::string_view unit) {
  Fail(errors::kPastLimit, {what, " over the limit of ", std::to_string(limit), unit});
}

}  // namespace

void Fail(errors::Code code, std::initializer_list<std::string_view> message) {
  std::string text = current ? "line " + std::to_string(current->line_) + ": " : "";
  for (std::string_view part : message) text += part.substr(0, Advance(part, 0, kMaxMessagePart));
  throw Error{code, std::move(text)};
}

Budget::Budget(const Limits& limits) : limits_(limits), stack_base_(StackPosition()) {
  current = this;
}

Budget::~Budget() { current = nullptr; }

void Budget::AtLine(int line) {
  if (current) current->line_ = line;
}

void Budget::Spend(size_t steps) {
  Budget* budget = current;
  if (budget && (budget->steps_ += static_cast<int64_t>(steps)) > budget->limits_.steps) {
    FailAtLimit("the work is", budget->limits_.steps, " steps");
  }
}

void Budget::Descend() {
  Spend(1);
  if (current && std::abs(current->stack_base_ - StackPosition()) > kMaxStackBytes) {
    FailAtLimit("the nesting is", kMaxStackBytes, " bytes of stack");
  }
}

void Budget::Allocate(size_t bytes) {
  Budget* budget = current;
  if (!budget) return;
  if (bytes > static_cast<size_t>(budget->limits_.memory_bytes - budget->memory_bytes_)) {
    FailAtLimit("the memory in use is", budget->limits_.memory_bytes, " bytes");
  }
  Scan(bytes);
  budget->memory_bytes_ += static_cast<int64_t>(bytes);
}

void Budget::Release(size_t bytes) {
  if (current) current->memory_bytes_ -= static_cast<int64_t>(bytes);
}

}  // namespace glyd::jinja
