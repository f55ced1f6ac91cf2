// A way to pack a matrix on a device, as loading does, and to read it back.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "kernels/base/status.h"
#include "kernels/layouts/layout.h"

namespace glyd {

class RoundTrip {
 public:
  virtual ~RoundTrip() = default;

  // Each has room for the number of values given when it was opened, and holds rows without
  // padding.
  virtual absl::Span<Bf16> source() = 0;
  virtual absl::Span<Bf16> unpacked() = 0;

  // Packs source() and fills unpacked(). Gives the bytes that the matrix took, side data included.
  virtual absl::StatusOr<int64_t> Run(MatrixShape shape, Layout layout) = 0;
  // The same for `count` experts, each with the rows of `gate_up` and then those of `down`.
  virtual absl::StatusOr<int64_t> RunExperts(MatrixShape gate_up, MatrixShape down, int count,
                                             Layout layout) = 0;
};

}  // namespace glyd
