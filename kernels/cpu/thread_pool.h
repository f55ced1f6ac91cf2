// Threads that share out numbered tasks, and sleep when there are none.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/base/status.h"

namespace glyd::cpu {

class ThreadPool {
 public:
  using Task = absl::FunctionRef<void(int task)>;

  // The thread that calls Run counts as one of `threads`. 0 takes every usable processor.
  static absl::StatusOr<std::unique_ptr<ThreadPool>> Start(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  // Runs tasks 0 to count - 1 and waits for them. An exception from one becomes the failure. One
  // thread at a time may call it.
  absl::Status Run(int count, Task task);

  // The same for tasks that can fail. It gives the failure of the first that has one.
  absl::Status TryRun(int count, absl::FunctionRef<absl::Status(int task)> task);

 private:
  // Where threads wait for a change in the pool's atomics.
  class Signal {
   public:
    void Await(absl::FunctionRef<bool()> ready);
    void Notify();

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<int> sleepers_ = 0;
  };

  ThreadPool() = default;
  void Serve();
  void TakeTasks();
  void RunTask(int task);

  // Workers read these only while they hold a task, which is when Run leaves them alone.
  const Task* task_ = nullptr;
  int count_ = 0;

  alignas(64) std::atomic<int> unclaimed_ = 0;
  alignas(64) std::atomic<int> unfinished_ = 0;
  std::atomic<errors::Code> failure_ = errors::kOk;
  alignas(64) std::atomic<bool> stopping_ = false;
  Signal work_;
  Signal finished_;
  std::vector<std::thread> workers_;
};

}  // namespace glyd::cpu
