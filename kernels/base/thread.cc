#include "kernels/base/thread.h"

#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>

#include "kernels/base/os_process.h"

namespace glyd {

bool ReserveThreadVariables() noexcept {
  // The loader asks malloc, which then has this to give.
  constexpr size_t kAmpleBytes = 32 << 10;
  void* volatile room = std::malloc(kAmpleBytes);
  if (room == nullptr) return false;
  std::free(room);
  // Using one variable of a library gets them all: the C++ library's, and Glyd's.
  [[maybe_unused]] thread_local volatile int own;
  own = std::uncaught_exceptions();
  return true;
}

absl::Status StartThread(std::thread& thread, std::function<void()> body) {
  std::mutex mutex;
  std::condition_variable answered;
  std::optional<bool> started;
  try {
    thread = std::thread([&, body = std::move(body)] {
      const bool ready = ReserveThreadVariables();
      {
        const std::lock_guard lock(mutex);
        started = ready;
        answered.notify_one();
      }
      if (ready) body();
    });
  } catch (const std::system_error& error) {
    return errors::OutOfMemory("cannot start a thread: ", error.what());
  }
  std::unique_lock lock(mutex);
  answered.wait(lock, [&] { return started.has_value(); });
  if (*started) return absl::OkStatus();
  thread.join();
  return errors::OutOfMemory("cannot start a thread: out of host memory");
}

}  // namespace glyd
