#include "core/engine/engine.h"

#include <chrono>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/guard.h"
#include "kernels/base/thread.h"

namespace glyd {
namespace {

struct Registry {
  Origin origin;
  std::atomic<bool> closed = false;
  std::mutex mutex;
  std::list<Engine*> engines;
};

// Never destroyed: a host may free its handles from a destructor of its own.
std::atomic<Registry*> the_registry = nullptr;

// The child of a fork() starts one of its own.
Registry& OwnRegistry() {
  Registry* registry = the_registry;
  while (registry == nullptr || registry->origin.inherited()) {
    auto fresh = std::make_unique<Registry>();
    if (the_registry.compare_exchange_strong(registry, fresh.get())) registry = fresh.release();
  }
  return *registry;
}

}  // namespace

void Engine::CloseAll() {
  Registry& registry = *the_registry;
  if (registry.origin.inherited() || registry.closed.exchange(true)) return;
  const std::lock_guard lock(registry.mutex);
  for (Engine* engine : registry.engines) engine->BeginClosing(engine->unloaded_);
  // Bounded, because a host's callback may be waiting for the thread that is exiting.
  const auto deadline = Clock::now() + std::chrono::seconds(5);
  for (Engine* engine : registry.engines) {
    std::unique_lock engine_lock(engine->mutex_);
    if (engine->has_finished_.wait_until(engine_lock, deadline, [&] { return engine->closed_; })) {
      engine_lock.unlock();
      engine->Unload();
    }
  }
}

Engine::Engine(std::unique_ptr<Executor> executor, SchedulerOptions options, Log& log)
    : log_(log),
      unloaded_(errors::kUnloaded, "the model has been unloaded"),
      forked_(LeftInParent()),
      scheduler_(std::make_unique<Scheduler>(std::move(executor), std::move(options), closing_)) {
  Registry& registry = OwnRegistry();
  const std::lock_guard lock(registry.mutex);
  registered_ = registry.engines.insert(registry.engines.end(), this);
  registry.closed = false;
  // Handlers run newest first, and this load may have opened a library that has its own.
  std::atexit(CloseAll);
}

absl::StatusOr<Engine::Owner> Engine::Start(std::unique_ptr<Executor> executor,
                                            SchedulerOptions options, Log& log) {
  Owner engine(new Engine(std::move(executor), std::move(options), log));
  GLYD_RETURN_IF_ERROR(StartThread(engine->thread_, [own = engine.get()] { own->Loop(); }));
  return engine;
}

Engine::~Engine() {
  Unload();
  Registry& registry = *the_registry;
  const std::lock_guard lock(registry.mutex);
  registry.engines.erase(registered_);
}

absl::Status Engine::Submit(const std::shared_ptr<Job>& job) {
  const auto add = [job](Scheduler& scheduler) {
    scheduler.Add(job);
    return absl::OkStatus();
  };
  const auto report = [job](const absl::Status& status) {
    if (!status.ok()) job->Fail(status);
  };
  std::list<Task> task = {{add, report}};
  return Post(task);
}

absl::Status Engine::Call(absl::FunctionRef<absl::Status(Scheduler&)> work) {
  std::optional<absl::Status> outcome;
  std::list<Task> task;
  task.push_back({.run = work, .done = [&](const absl::Status& status) {
                    const std::lock_guard lock(mutex_);
                    outcome = status;
                    has_finished_.notify_all();
                  }});
  GLYD_RETURN_IF_ERROR(Post(task));
  std::unique_lock lock(mutex_);
  has_finished_.wait(lock, [&] { return outcome.has_value(); });
  return *outcome;
}

absl::Status Engine::Post(std::list<Task>& tasks) noexcept {
  if (inherited()) return forked_;
  const std::lock_guard lock(mutex_);
  GLYD_RETURN_IF_ERROR(status_);
  inbox_.splice(inbox_.end(), tasks);
  has_work_.notify_one();
  return absl::OkStatus();
}

void Engine::Unload() noexcept {
  if (inherited()) return;
  BeginClosing(unloaded_);
  const std::lock_guard lock(joining_);
  if (thread_.joinable()) thread_.join();
}

absl::Status Engine::status() const {
  if (inherited()) return forked_;
  const std::lock_guard lock(mutex_);
  return status_;
}

void Engine::BeginClosing(const absl::Status& reason) noexcept {
  const std::lock_guard lock(mutex_);
  status_.Update(reason);
  closing_ = true;
  has_work_.notify_one();
}

void Engine::Loop() noexcept {
  std::list<Task> tasks;
  while (!closing_) {
    {
      std::unique_lock lock(mutex_);
      has_work_.wait(lock, [&] { return closing_ || !inbox_.empty() || !scheduler_->idle(); });
      if (closing_) break;
      tasks.swap(inbox_);
    }
    ReserveThreadVariables();
    absl::Status lost = Serve(tasks);
    if (lost.ok()) continue;
    BeginClosing(lost);
    Guarded([&] {
      log_.Write(LogLevel::kError, absl::StrCat("the device is lost: ", lost.message()));
      return absl::OkStatus();
    }).IgnoreError();
  }

  const absl::Status reason = status();
  tasks.splice(tasks.end(), inbox_);  // nothing is posted any more
  for (const Task& task : tasks) {
    if (task.done) task.done(reason);
  }
  scheduler_->Close(reason);
  scheduler_.reset();
  const std::lock_guard lock(mutex_);
  closed_ = true;
  has_finished_.notify_all();
}

absl::Status Engine::Serve(std::list<Task>& tasks) noexcept {
  for (; !tasks.empty(); tasks.pop_front()) {
    const Task& task = tasks.front();
    absl::Status outcome = Guarded([&] { return task.run(*scheduler_); });
    if (errors::IsDeviceLost(outcome)) return outcome;
    if (task.done) task.done(outcome);
  }
  return scheduler_->Step();
}

}  // namespace glyd
