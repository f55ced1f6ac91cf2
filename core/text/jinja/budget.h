// What parsing or rendering a template may use, and how either fails.
//
// Any operation on a value can pass a limit, so inside this folder a failure is thrown. Template
// turns it into a status; nothing else sees it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/base/status.h"

namespace glyd::jinja {

struct Limits {
  int64_t steps = 30'000'000;  // a step is an operation, or kBytesPerStep bytes read or written
  int64_t memory_bytes = 512 << 20;
  int64_t output_bytes = 64 << 20;
};

inline constexpr int64_t kMaxSourceBytes = 1 << 20;
inline constexpr int64_t kMaxStackBytes = 128 << 10;
inline constexpr int kMaxValueDepth = 160;  // destructors recurse, and cannot fail
inline constexpr size_t kBytesPerStep = 64;

// kDamaged for bad syntax, kBadArgument where Python would raise, kUnsupported or kPastLimit.
struct Error {
  errors::Code code;
  std::string message;
};

// Throws an Error that starts with the current line.
[[noreturn]] void Fail(errors::Code code, std::initializer_list<std::string_view> message);

// For what Python would raise an exception for.
template <class... Parts>
[[noreturn]] void Reject(const Parts&... parts) {
  Fail(errors::kBadArgument, {parts...});
}

// While one exists, it is charged for all that its thread does with values.
class Budget {
 public:
  explicit Budget(const Limits& limits);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  static void AtLine(int line);
  static void Spend(size_t steps);
  static void Scan(size_t bytes) { Spend(1 + bytes / kBytesPerStep); }
  // A step, and a check of the stack. Every recursive function starts with it.
  static void Descend();
  static void Allocate(size_t bytes);
  static void Release(size_t bytes);

 private:
  friend void Fail(errors::Code code, std::initializer_list<std::string_view> message);

  Limits limits_;
  intptr_t stack_base_;
  int64_t steps_ = 0;
  int64_t memory_bytes_ = 0;
  int line_ = 1;
};

// An allocator that asks the budget first.
template <class T>
struct Metered {
  using value_type = T;

  Metered() = default;
  template <class U>
  Metered(const Metered<U>&) {}  // NOLINT(google-explicit-constructor): containers convert it

  T* allocate(size_t count) {
    Budget::Allocate(count * kSize);
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, size_t count) {
    Budget::Release(count * kSize);
    std::allocator<T>().deallocate(memory, count);
  }
  bool operator==(const Metered&) const { return true; }

 private:
  static constexpr size_t kSize =
      sizeof(T);  // NOLINT(bugprone-sizeof-expression): may be a pointer
};

template <class T>
using Vector = std::vector<T, Metered<T>>;

template <class T, class... Parameters>
std::shared_ptr<T> MakeShared(Parameters&&... parameters) {
  return std::allocate_shared<T>(Metered<char>(), std::forward<Parameters>(parameters)...);
}

}  // namespace glyd::jinja
