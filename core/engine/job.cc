#include "core/engine/job.h"

#include <utility>

#include "core/base/guard.h"

namespace glyd {
namespace {

// Unread tokens. The two are apart, so that a slow reader's run is not paused for every token.
constexpr size_t kFarBehind = 64;
constexpr size_t kCaughtUp = 16;

}  // namespace

absl::Status NotFinite(size_t position) {
  return errors::Damaged(
      "the model's logits are not finite at position ", position,
      ": a weight is NaN or infinite, or so large that a sum overflows; check the checkpoint");
}

Job::Job(Request request)
    : request_(std::move(request)), watch_(request_.cancellation, [this] { Announce(); }) {}

absl::StatusOr<std::optional<Draw>> Job::Next(std::optional<Clock::time_point> deadline) {
  if (inherited()) return LeftInParent();
  std::unique_lock lock(mutex_);
  if (draws_.size() <= kCaughtUp) attended_ = true;
  const auto has_news = [&] { return watch_.triggered() || !draws_.empty() || !failure_.ok(); };
  if (!deadline) {
    changed_.wait(lock, has_news);
  } else if (!changed_.wait_until(lock, *deadline, has_news)) {
    return std::nullopt;
  }
  if (watch_.triggered()) return Cancelled();
  if (draws_.empty()) return failure_;
  const Draw draw = draws_.front();
  draws_.pop_front();
  ++reader_;
  return draw;
}

void Job::Abandon() {
  if (inherited()) return;
  abandoned_ = true;
  const std::lock_guard wait_for_last_use(caller_mutex_);
}

void Job::Push(const Sampled& sampled, bool ends) {
  {
    const std::lock_guard lock(mutex_);
    draws_.push_back({sampled, ends, Clock::now()});
    if (draws_.size() >= kFarBehind) attended_ = false;
  }
  Announce();
}

void Job::Fail(absl::Status status) noexcept {
  {
    const std::lock_guard lock(mutex_);
    failure_ = std::move(status);
  }
  Announce();
}

void Job::Announce() {
  if (inherited()) return;
  // A cancellation is set outside the lock, and a reader may be between its check and its sleep.
  mutex_.lock();
  mutex_.unlock();
  changed_.notify_all();

  if (!request_.wake) return;
  const std::lock_guard lock(caller_mutex_);
  if (!abandoned_) request_.wake();
}

}  // namespace glyd
