// Reads a model's matrices into pinned memory a slab at a time, on several threads, ahead of the
// thread that sends them to the device.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "graphs/weights.h"
#include "kernels/cuda/driver/handles.h"

namespace glyd::cuda {

// Whole strips of one matrix, or its last rows.
struct Slab {
  const Weights* matrix;
  int first_row;
  int rows;

  size_t values() const { return size_t(rows) * matrix->shape.columns; }
};

std::vector<Slab> CutIntoSlabs(absl::Span<const Weights> matrices);

// In values.
size_t LargestSlab(absl::Span<const Slab> slabs);

class SlabReader {
 public:
  SlabReader(const WeightSource& source, std::vector<Slab> slabs);
  ~SlabReader();

  const std::vector<Slab>& slabs() const { return slabs_; }
  size_t largest_slab() const { return largest_slab_; }

  // How many slabs it holds at a time. `threads` is 0 for every usable processor.
  static size_t Buffers(int threads);

  absl::Status Start(int threads);

  // The values of each slab in turn. Asking for one gives up the one before it.
  absl::StatusOr<const Bf16*> Next();

 private:
  void ReadAhead();
  Bf16* BufferFor(size_t slab) const;

  const WeightSource& source_;
  const std::vector<Slab> slabs_;
  const size_t largest_slab_;
  size_t buffers_ = 0;
  PinnedBytes memory_;
  std::vector<std::thread> threads_;
  // Made ahead, since a message needs memory.
  const absl::Status out_of_memory_ = errors::OutOfMemory("out of host memory");

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::optional<absl::Status>> outcomes_;
  size_t claimed_ = 0;
  size_t asked_ = 0;
  bool stopping_ = false;
};

}  // namespace glyd::cuda
