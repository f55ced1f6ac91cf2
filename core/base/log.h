// A model's log, which is silent unless the host listens.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <utility>

#include "kernels/base/os_process.h"

namespace glyd {

enum class LogLevel { kInfo = 1, kWarning = 2, kError = 3 };

class Log {
 public:
  using Listener = std::function<void(LogLevel, const std::string&)>;

  explicit Log(Listener listener) : listener_(std::move(listener)) {}

  void Write(LogLevel level, const std::string& line) {
    const std::lock_guard lock(mutex_);
    if (listener_) listener_(level, line);
  }

  // Once this returns, the listener is neither running nor called again.
  void Silence() {
    if (origin_.inherited()) return;
    const std::lock_guard lock(mutex_);
    listener_ = nullptr;
  }

 private:
  const Origin origin_;
  std::mutex mutex_;
  Listener listener_;
};

}  // namespace glyd
