// A limit on how much of something all requests may hold at once.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace glyd::server {

class Quota {
 public:
  explicit Quota(int64_t limit) : limit_(limit) {}

  int64_t limit() const { return limit_; }
  int64_t used() const { return used_; }

  // One holder's part, which goes back with this object.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(quota) {}
    Share(Share&& other) noexcept : quota_(other.quota_), held_(std::exchange(other.held_, 0)) {}
    ~Share() { quota_.used_ -= held_; }

    // Takes nothing, and gives false, if that much is not free.
    [[nodiscard]] bool Take(int64_t amount) {
      int64_t used = quota_.used_;
      do {
        if (used + amount > quota_.limit_) return false;
      } while (!quota_.used_.compare_exchange_weak(used, used + amount));
      held_ += amount;
      return true;
    }

   private:
    Quota& quota_;
    int64_t held_ = 0;
  };

 private:
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace glyd::server
