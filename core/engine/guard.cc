#include "core/engine/guard.h"

#include <exception>
#include <new>

namespace glyd {

absl::Status CaughtException() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return OutOfHostMemory();
  } catch (const std::exception& exception) {
    return Guarded([&] { return absl::UnknownError(exception.what()); });
  } catch (...) {
    return Guarded([] { return absl::UnknownError("an unknown exception"); });
  }
}

}  // namespace glyd
