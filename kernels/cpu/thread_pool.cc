#include "kernels/cpu/thread_pool.h"

#include <hwy/cache_control.h>

#include <chrono>
#include <new>

#include "kernels/base/os_process.h"
#include "kernels/base/thread.h"

namespace glyd::cpu {

void ThreadPool::Signal::Await(absl::FunctionRef<bool()> ready) {
  // A step's operations follow one another faster than a sleeping thread wakes.
  constexpr std::chrono::microseconds kPatience(100);
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (std::chrono::steady_clock::now() < deadline) {
    if (ready()) return;
    hwy::Pause();  // yielding would cost a whole time slice on a busy machine
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, ready);
  --sleepers_;
}

void ThreadPool::Signal::Notify() {
  if (sleepers_ == 0) return;
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

absl::StatusOr<std::unique_ptr<ThreadPool>> ThreadPool::Start(int threads) {
  threads = ThreadCount(threads);
  std::unique_ptr<ThreadPool> pool(new ThreadPool);
  pool->workers_.resize(threads - 1);
  for (std::thread& worker : pool->workers_) {
    GLYD_RETURN_IF_ERROR(StartThread(worker, [served = pool.get()] { served->Serve(); }));
  }
  return pool;
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  work_.Notify();
  for (std::thread& worker : workers_) {
    if (worker.joinable()) worker.join();
  }
}

absl::Status ThreadPool::Run(int count, Task task) {
  task_ = &task;
  count_ = count;
  if (count == 1) {
    RunTask(0);
  } else {
    unfinished_ = count;
    unclaimed_ = count;
    work_.Notify();
    TakeTasks();
    finished_.Await([this] { return unfinished_ == 0; });
  }
  const errors::Code failure = failure_.exchange(errors::kOk);
  if (failure == errors::kOk) return absl::OkStatus();
  return {failure, failure == errors::kOutOfMemory ? "out of host memory"
                                                   : "an unexpected exception in a worker thread"};
}

absl::Status ThreadPool::TryRun(int count, absl::FunctionRef<absl::Status(int task)> task) {
  std::vector<absl::Status> outcomes(count);
  absl::Status status = Run(count, [&](int index) { outcomes[index] = task(index); });
  for (const absl::Status& outcome : outcomes) status.Update(outcome);
  return status;
}

void ThreadPool::Serve() {
  while (!stopping_) {
    TakeTasks();
    work_.Await([this] { return unclaimed_ > 0 || stopping_; });
  }
}

void ThreadPool::TakeTasks() {
  for (int left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    RunTask(count_ - left);
    if (--unfinished_ == 0) finished_.Notify();
    left = unclaimed_;
  }
}

void ThreadPool::RunTask(int task) {
  try {
    (*task_)(task);
  } catch (const std::bad_alloc&) {
    failure_ = errors::kOutOfMemory;
  } catch (...) {
    failure_ = errors::kBug;
  }
}

}  // namespace glyd::cpu
