// One count of bytes over all of a verification's passes, and the place where it is cancelled.
#pragma once

#include <cstdint>

#include "core/planning/load_options.h"

namespace glyd::verify {

class Progress {
 public:
  Progress(const LoadOptions& options, int64_t total) : options_(options), total_(total) {}

  int64_t done() const { return done_; }

  absl::Status MoveTo(int64_t done) {
    done_ = done;
    if (options_.executor.progress) GLYD_RETURN_IF_ERROR(options_.executor.progress(done, total_));
    return Check();
  }

  absl::Status Check() const { return CheckCancellation(options_.cancellation); }

 private:
  const LoadOptions& options_;
  const int64_t total_;
  int64_t done_ = 0;
};

}  // namespace glyd::verify
