#include "core/engine/engine.h"

#include <chrono>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/engine/guard.h"
#include "kernels/support/os_process.h"

namespace glyd {
namespace {

struct Registry {
  std::atomic<int> process = 0;
  std::mutex mutex;
  std::list<Engine*> engines;
};

// Never destroyed: a host may free its handles from a destructor of its own.
Registry& TheRegistry() {
  static Registry& registry = *new Registry;
  return registry;
}

}  // namespace

Engine::Registration::Registration(Engine& engine) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  place_ = registry.engines.insert(registry.engines.end(), &engine);
  registry.process = ProcessId();
  // Handlers run newest first, and this load may have opened a library that has its own.
  std::atexit(CloseAll);
}

Engine::Registration::~Registration() {
  const std::lock_guard lock(TheRegistry().mutex);
  TheRegistry().engines.erase(place_);
}

void Engine::Registration::CloseAll() {
  Registry& registry = TheRegistry();
  if (registry.process.exchange(0) != ProcessId()) return;  // done already, or a forked child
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
      unloaded_(kUnloaded, "the model has been unloaded"),
      scheduler_(std::make_unique<Scheduler>(std::move(executor), std::move(options), closing_)),
      registration_(*this),
      thread_(&Engine::Loop, this) {}

Engine::~Engine() { Unload(); }

absl::Status Engine::Submit(const std::shared_ptr<Job>& job) {
  std::list<Task> task;
  task.push_back({.run =
                      [job](Scheduler& scheduler) {
                        scheduler.Add(job);
                        return absl::OkStatus();
                      },
                  .done =
                      [job](const absl::Status& status) {
                        if (!status.ok()) job->Fail(status);
                      }});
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
  const std::lock_guard lock(mutex_);
  GLYD_RETURN_IF_ERROR(status_);
  inbox_.splice(inbox_.end(), tasks);
  has_work_.notify_one();
  return absl::OkStatus();
}

void Engine::Unload() noexcept {
  BeginClosing(unloaded_);
  std::call_once(joined_, [this] { thread_.join(); });
}

absl::Status Engine::status() const {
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
    if (absl::IsInternal(outcome)) return outcome;
    if (task.done) task.done(outcome);
  }
  return scheduler_->Step();
}

}  // namespace glyd
