// A value that is made when it is first needed, on any thread.
#pragma once

#include <atomic>
#include <memory>

namespace glyd {

// It takes no lock, because the child of a fork() could inherit one that is held. Threads that ask
// at once may each make the value, and all get the first that was finished.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(Lazy&& other) noexcept : value_(other.value_.exchange(nullptr)) {}
  ~Lazy() { delete value_.load(); }

  template <class Make>
  const T& Get(Make make) const {
    const T* value = value_;
    if (value != nullptr) return *value;
    auto made = std::make_unique<const T>(make());
    return value_.compare_exchange_strong(value, made.get()) ? *made.release() : *value;
  }

 private:
  mutable std::atomic<const T*> value_ = nullptr;
};

}  // namespace glyd
