// The one thread that owns a model's device. Callers on any thread hand it work, which it takes up
// in order, between steps.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/functional/function_ref.h"
#include "core/base/log.h"
#include "core/engine/job.h"
#include "core/engine/scheduler.h"
#include "kernels/base/os_process.h"

namespace glyd {

class Engine {
 public:
  struct Task {
    std::function<absl::Status(Scheduler&)> run;
    // If set, receives the outcome, or the reason why `run` was not called. It must not throw.
    std::function<void(const absl::Status&)> done;
  };

  using Owner = std::unique_ptr<Engine, DeleteUnlessInherited>;

  // `log` outlives the engine.
  static absl::StatusOr<Owner> Start(std::unique_ptr<Executor> executor, SchedulerOptions options,
                                     Log& log);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  absl::Status Submit(const std::shared_ptr<Job>& job);

  // Runs `work` on the engine's thread, and waits for it.
  absl::Status Call(absl::FunctionRef<absl::Status(Scheduler&)> work);

  // The same for work that gives a value.
  template <class T>
  absl::StatusOr<T> Ask(absl::FunctionRef<absl::StatusOr<T>(Scheduler&)> question) {
    absl::StatusOr<T> answer;
    GLYD_RETURN_IF_ERROR(Call([&](Scheduler& own) { return (answer = question(own)).status(); }));
    return answer;
  }

  // Takes the tasks without allocating or waiting. It fails once the engine has closed.
  absl::Status Post(std::list<Task>& tasks) noexcept;

  // Fails all work, and returns when the executor has been destroyed.
  void Unload() noexcept;

  // Why the engine has closed, if it has.
  absl::Status status() const;

  // In the child of a fork(), the engine counts as closed.
  bool inherited() const { return origin_.inherited(); }

 private:
  Engine(std::unique_ptr<Executor> executor, SchedulerOptions options, Log& log);

  // Closes the engines that are left when the process exits, before CUDA is torn down under them.
  static void CloseAll();

  void Loop() noexcept;
  absl::Status Serve(std::list<Task>& tasks) noexcept;
  void BeginClosing(const absl::Status& reason) noexcept;

  Log& log_;
  const Origin origin_;
  // Made in advance, so that unloading and freeing need no memory.
  const absl::Status unloaded_;
  const absl::Status forked_;
  std::atomic<bool> closing_ = false;
  std::unique_ptr<Scheduler> scheduler_;

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_finished_;  // a call, or the thread itself
  std::list<Task> inbox_;
  absl::Status status_;
  bool closed_ = false;

  std::mutex joining_;
  std::list<Engine*>::iterator registered_;  // its place among those that CloseAll closes
  std::thread thread_;
};

}  // namespace glyd
