// The rules at the head of glyd.h, each written once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "absl/functional/function_ref.h"
#include "core/api/handles.h"
#include "core/base/guard.h"

#define GLYD_REQUIRE(pointer) GLYD_RETURN_IF_ERROR(::glyd::Require(pointer != nullptr, #pointer))
#define GLYD_REQUIRE_ARRAY(pointer, count) \
  GLYD_RETURN_IF_ERROR(::glyd::Require(pointer != nullptr || count == 0, #pointer))

namespace glyd {

absl::Status Require(bool present, const char* name);

// What a function of the ABI returns for its `body`.
glyd_error* Answer(absl::FunctionRef<absl::Status()> body) noexcept;

// The same for one that makes a handle, which `fill` completes.
template <class Handle, class Fill>
glyd_error* AnswerWith(Handle** out, Fill fill) noexcept {
  if (out != nullptr) *out = nullptr;
  return Answer([&]() -> absl::Status {
    GLYD_RETURN_IF_ERROR(Require(out != nullptr, "the place for the result"));
    auto handle = std::make_unique<Handle>();
    GLYD_RETURN_IF_ERROR(fill(*handle));
    *out = handle.release();
    return absl::OkStatus();
  });
}

// Reports the size of a result, and says whether the caller wants it written.
absl::StatusOr<bool> OfferBuffer(size_t size, const void* out, size_t capacity, size_t* count);

template <class Items, class T>
absl::Status CopyOut(const Items& items, T* out, size_t capacity, size_t* count) {
  GLYD_ASSIGN_OR_RETURN(const bool wanted, OfferBuffer(items.size(), out, capacity, count));
  if (wanted) std::copy(items.begin(), items.end(), out);
  return absl::OkStatus();
}

// The options, or the defaults for null. They fail for a key of the other sort.
absl::StatusOr<const LoadOptions*> LoadOptionsOf(const glyd_options* options);
absl::StatusOr<const CallOptions*> CallOptionsOf(const glyd_options* options);

// A GLYD_CPU_ constant.
int32_t CpuReason(CudaProblem problem);

}  // namespace glyd
