#include "core/base/cancellation.h"

#include <utility>

namespace glyd {

Cancellation::Watch::Watch(std::shared_ptr<Cancellation> cancellation,
                           std::function<void()> listener)
    : cancellation_(std::move(cancellation)) {
  if (!cancellation_) return;
  const std::lock_guard lock(cancellation_->mutex_);
  auto& listeners = cancellation_->listeners_;
  place_ = listeners.insert(listeners.end(), std::move(listener));
}

Cancellation::Watch::~Watch() {
  if (!cancellation_) return;
  const std::lock_guard lock(cancellation_->mutex_);
  cancellation_->listeners_.erase(place_);
}

void Cancellation::Trigger() {
  if (triggered_.exchange(true)) return;
  const std::lock_guard lock(mutex_);
  for (const auto& listener : listeners_) listener();
}

}  // namespace glyd
