// A device, set up to run one kernel again and again.
#pragma once

#include <memory>
#include <optional>

#include "bench/kernels/problems.h"

namespace glyd::bench {

// A run makes `calls` calls, which take turns among `copies` of the weights or the cache, so that
// none finds them in L2.
struct Rotation {
  int copies;
  int calls;
};

// Its inputs are on the device. It is good until the rig makes the next one.
struct Trial {
  std::function<void()> run;  // returns once the device has finished
  ReadToken read;             // for unpacking, a row
  size_t weight_bytes = 0;    // of one copy
};

// What a device cannot do is a cli::Failure.
class Rig {
 public:
  virtual ~Rig() = default;

  // Bytes a second, for code that only reads.
  virtual double MeasureReading(size_t bytes) = 0;

  // Without a layout, cuBLASLt multiplies plain bf16.
  virtual Trial Product(const ProductProblem& problem, std::optional<Layout> layout,
                        Rotation rotation) = 0;
  virtual Trial Unpack(const Weights& weights, Layout layout, Rotation rotation) = 0;
  virtual Trial Attention(const AttentionProblem& problem, Rotation rotation) = 0;
};

std::unique_ptr<Rig> OpenCpuRig();
// Given `multiprocessors`, it plans launches as for a card with that many and the portable kernels.
std::unique_ptr<Rig> OpenCudaRig(int index, int multiprocessors = 0);

}  // namespace glyd::bench
