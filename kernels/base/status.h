// Failures are absl::Status values, made and told apart by the names in `errors`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace glyd {
namespace errors {

// One for each GLYD_ERROR_ code of the C ABI. abseil's codes only carry them, so its own names,
// which mean other things, are used nowhere else.
using Code = absl::StatusCode;
inline constexpr Code kOk = Code::kOk;
inline constexpr Code kBadArgument = Code::kInvalidArgument;  // the caller's input is wrong
inline constexpr Code kNotFound = Code::kNotFound;            // a file is missing
inline constexpr Code kDamaged = Code::kDataLoss;             // a file's contents are wrong
inline constexpr Code kUnsupported = Code::kUnimplemented;    // valid, but Glyd cannot do it
inline constexpr Code kFileRefused = Code::kPermissionDenied;
inline constexpr Code kOutOfMemory = Code::kResourceExhausted;
inline constexpr Code kPastContext = Code::kOutOfRange;
inline constexpr Code kPastLimit = Code::kFailedPrecondition;  // one that the manual states
inline constexpr Code kBufferTooSmall = Code::kAlreadyExists;
inline constexpr Code kBusy = Code::kAborted;
inline constexpr Code kCancelled = Code::kCancelled;
inline constexpr Code kUnavailable = Code::kUnavailable;  // no such device or library
inline constexpr Code kUnloaded = Code::kDeadlineExceeded;
inline constexpr Code kDeviceLost = Code::kInternal;  // the model can never run again
inline constexpr Code kBug = Code::kUnknown;          // a fault in Glyd

// Joins the parts of a message as absl::StrCat does: errors::Damaged(file, ": has no ", name).
struct Constructor {
  absl::Status operator()(const auto&... parts) const {
    return {code, absl::StrCat(Part(parts)...)};
  }
  static const auto& Part(const auto& part) { return part; }
  static absl::string_view Part(std::string_view part) { return {part.data(), part.size()}; }

  Code code;
};
inline constexpr Constructor BadArgument{kBadArgument}, NotFound{kNotFound}, Damaged{kDamaged},
    Unsupported{kUnsupported}, FileRefused{kFileRefused}, OutOfMemory{kOutOfMemory},
    PastContext{kPastContext}, PastLimit{kPastLimit}, BufferTooSmall{kBufferTooSmall}, Busy{kBusy},
    Cancelled{kCancelled}, Unavailable{kUnavailable}, Unloaded{kUnloaded}, DeviceLost{kDeviceLost},
    Bug{kBug};

inline bool IsNotFound(const absl::Status& status) { return status.code() == kNotFound; }
inline bool IsOutOfMemory(const absl::Status& status) { return status.code() == kOutOfMemory; }
inline bool IsDeviceLost(const absl::Status& status) { return status.code() == kDeviceLost; }

}  // namespace errors

// The same failure, its message starting with "`context`: ".
absl::Status WithContext(const absl::Status& status, std::string_view context);

// The same failure, carrying a figure that programs can read by key.
absl::Status WithFigure(absl::Status status, std::string_view key, int64_t value);

// The failure for what does not fit in memory, with its figures in bytes.
absl::Status NoRoom(const std::string& message, int64_t needed, std::optional<int64_t> available);

}  // namespace glyd

#define GLYD_RETURN_IF_ERROR(expression)                              \
  do {                                                                \
    if (absl::Status glyd_status = (expression); !glyd_status.ok()) { \
      return glyd_status;                                             \
    }                                                                 \
  } while (false)

#define GLYD_PASTE_EXPANDED(a, b) a##b
#define GLYD_PASTE(a, b) GLYD_PASTE_EXPANDED(a, b)

#define GLYD_ASSIGN_OR_RETURN(target, expression)                  \
  auto GLYD_PASTE(glyd_result_, __LINE__) = (expression);          \
  if (!GLYD_PASTE(glyd_result_, __LINE__).ok()) {                  \
    return std::move(GLYD_PASTE(glyd_result_, __LINE__)).status(); \
  }                                                                \
  target = *std::move(GLYD_PASTE(glyd_result_, __LINE__))
