// A one-shot request to stop, which also wakes whoever sleeps on the work that it stops.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "kernels/base/status.h"

namespace glyd {

class Cancellation {
 public:
  // While it lives, Trigger calls `listener`. A null `cancellation` is never triggered.
  class Watch {
   public:
    Watch(std::shared_ptr<Cancellation> cancellation, std::function<void()> listener);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    bool triggered() const { return cancellation_ && cancellation_->triggered(); }

   private:
    std::shared_ptr<Cancellation> cancellation_;
    std::list<std::function<void()>>::iterator place_;
  };

  void Trigger();
  bool triggered() const { return triggered_; }

 private:
  std::atomic<bool> triggered_ = false;
  std::mutex mutex_;
  std::list<std::function<void()>> listeners_;
};

inline absl::Status Cancelled() { return errors::Cancelled("the call was cancelled"); }

inline absl::Status CheckCancellation(const std::shared_ptr<Cancellation>& cancellation) {
  return cancellation && cancellation->triggered() ? Cancelled() : absl::OkStatus();
}

}  // namespace glyd
