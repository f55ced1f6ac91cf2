// Stands between the engine and a real executor, to watch its calls, hold them up or fail them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "graphs/executor.h"

namespace glyd {

// It outlives the executor. Any thread may use it.
class Spy {
 public:
  struct Call {
    std::string name;
    int position = 0;  // of a pass's first chunk, or of a step's first row
    int size = 0;      // a pass's tokens, or a step's rows
    int pending = 0;   // steps not yet collected when it was made
    int chunks = 0;
  };
  using Fault = std::function<absl::Status(const std::string& name)>;

  std::unique_ptr<Executor> Wrap(std::unique_ptr<Executor> executor);

  // For the models that are loaded from now on. Otherwise each chunk has a pass to itself.
  void SharePasses(int most_tokens = kMaxChunk) {
    shares_passes_ = true, pass_tokens_ = most_tokens;
  }

  // Calls are recorded from the first of these until the second.
  void Record();
  std::vector<Call> TakeCalls();

  // Asked before each call that can fail.
  void SetFault(Fault fault);
  // AllocatePage fails while this many pages are in use.
  void LimitPages(int pages);
  // Stands for the tokens that the results of later work report.
  void Script(const std::vector<int32_t>& tokens);

  // Is given what each ReadLogits has read.
  void ChangeLogits(std::function<void(absl::Span<float>)> change);

  // The engine's thread stops in the call of that name after `skipped` others, until Release. A
  // chunk is held as if between layers, so it also ends if it is cancelled.
  void Hold(std::string name, int skipped = 0);
  void WaitUntilHeld();
  void Release();
  // Releases the thread as far as the next call of that name.
  void HoldNext(std::string name);

  int pages() const;
  bool executor_lives() const;

 private:
  class Wrapper;

  absl::Status Enter(Call call, const std::function<bool()>& cancelled = nullptr);

  std::atomic<bool> shares_passes_ = false;
  std::atomic<int> pass_tokens_ = kMaxChunk;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<std::vector<Call>> calls_;
  Fault fault_;
  std::optional<int> page_limit_;
  std::deque<int32_t> script_;
  int unscripted_ = 0;
  std::function<void(absl::Span<float>)> change_logits_;
  std::string hold_;
  int skipped_ = 0;
  bool held_ = false;
  int pending_ = 0;
  bool halfway_ = false;  // through a step
  int pages_ = 0;
  bool executor_lives_ = false;
};

}  // namespace glyd
