// How a measurement ends: failures are thrown, and become a status in its record.
#pragma once

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "kernels/base/status.h"
#include "tools/client/handles.h"

namespace glyd::bench {

// A result that failed its check, and so is not timed.
class WrongResult : public cli::Failure {
 public:
  explicit WrongResult(const std::string& message) : Failure(GLYD_ERROR_INTERNAL, message) {}
};

// "unsupported" and "out_of_memory" say that the case does not fit the model or the machine, which
// is no fault. "wrong_result" and "failed" are faults.
std::string_view StatusOf(const cli::Failure& failure);

// Throws a status from inside the library as the ABI would report it.
void Require(const absl::Status& status);

template <class T>
T Require(absl::StatusOr<T> result) {
  Require(result.status());
  return *std::move(result);
}

// Gives |values - expected| / |expected|, and throws WrongResult unless that is at most `most`.
double RequireClose(absl::Span<const float> values, absl::Span<const float> expected, double most);

}  // namespace glyd::bench
