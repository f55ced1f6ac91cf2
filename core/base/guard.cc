#include "core/base/guard.h"

#include <exception>
#include <new>

namespace glyd {

absl::Status CaughtException() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return OutOfHostMemory();
  } catch (const std::exception& exception) {
    return Guarded([&] { return errors::Bug(exception.what()); });
  } catch (...) {
    return Guarded([] { return errors::Bug("an unknown exception"); });
  }
}

}  // namespace glyd
