// A piece of work for the engine's thread, and the queue through which its tokens come back.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"
#include "core/base/cancellation.h"
#include "core/text/token_masker.h"
#include "kernels/base/os_process.h"
#include "kernels/base/sampling.h"
#include "kernels/base/status.h"

namespace glyd {

using Clock = std::chrono::steady_clock;

struct Cache;

// Compute `tokens` from `cached` on, then draw tokens. All of it has been checked.
struct Request {
  std::shared_ptr<Cache> cache;  // only the engine's thread looks inside
  std::vector<int32_t> tokens;
  int cached = 0;            // fewer than `tokens`
  int max_tokens = 1;        // at least 1
  bool wants_tokens = true;  // false where only the cache or the logits are of use
  std::string scope;         // whose pages it borrows, and adds to; empty for none

  Sampling sampling;
  std::vector<TokenBias> bias;
  TokenMask mask;
  std::vector<int32_t> end_tokens;
  std::shared_ptr<TokenMasker> masker;  // if set, it makes each draw's mask, on the engine's thread

  // The caller's memory, for a request that draws one token. Either may be empty.
  absl::Span<float> prompt_logits;  // after each token from `cached` on, all computed as a prompt
  absl::Span<float> next_logits;    // after the last token
  // The same, for what the final norm gives at each token from `first_state` on: [tokens][hidden].
  absl::Span<float> states;
  int first_state = 0;  // at least `cached`

  std::shared_ptr<Cancellation> cancellation;
  std::function<void()> wake;

  bool Ends(int32_t token) const { return absl::c_linear_search(end_tokens, token); }
};

// The failure to generate or score from the logits that follow the token at `position`.
absl::Status NotFinite(size_t position);

struct Draw {
  Sampled sampled;
  bool ends;  // the reply is over by its own account
  Clock::time_point time;
};

class Job {
 public:
  explicit Job(Request request);

  const Request& request() const { return request_; }
  bool inherited() const { return origin_.inherited(); }

  // The prompt's tokens that were not computed again. It is final once there is a draw.
  int reused() const { return reused_; }

  // The next token, or none if `deadline` passes first. After the last token that was drawn comes
  // the job's failure, if it had one; a cancellation comes at once.
  absl::StatusOr<std::optional<Draw>> Next(std::optional<Clock::time_point> deadline);

  // Tells the engine to drop the job. Once this returns, the caller's memory and its wake-up
  // callback are left alone.
  void Abandon();

  // For the engine's thread.
  bool stopped() const { return abandoned_ || watch_.triggered(); }
  // Whether somebody has asked for its tokens, and keeps up with them.
  bool attended() const { return attended_; }
  // The position from which the sequence would go on if its reader stopped now.
  int reader() const { return reader_; }
  void AddReused(int tokens) { reused_ += tokens; }
  void LimitReused(int tokens) { reused_ = std::min(reused(), tokens); }
  void Push(const Sampled& sampled, bool ends);
  void Fail(absl::Status status) noexcept;
  // While this is held, the caller's memory may be written, unless the job was stopped() before.
  std::unique_lock<std::mutex> HoldCaller() { return std::unique_lock(caller_mutex_); }

  // Wakes the reader.
  void Announce();

 private:
  const Origin origin_;
  const Request request_;
  std::atomic<int> reused_ = request_.cached;
  std::atomic<int> reader_ = static_cast<int>(request_.tokens.size()) - 1;
  std::atomic<bool> abandoned_ = false;
  std::atomic<bool> attended_ = request_.wake != nullptr;

  std::mutex caller_mutex_;  // held while the caller's memory or callback is in use

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Draw> draws_;
  absl::Status failure_;

  Cancellation::Watch watch_;  // last, because it calls Announce
};

}  // namespace glyd
