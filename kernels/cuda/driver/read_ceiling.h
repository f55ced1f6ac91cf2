// How fast the device's memory can be read at all: what a decode step is measured against.
#pragma once

#include "kernels/cuda/driver/device.h"

namespace glyd::cuda {

// Bytes a second, the median of several passes over `bytes`.
absl::StatusOr<double> MeasureReading(Device& device, size_t bytes);

}  // namespace glyd::cuda
