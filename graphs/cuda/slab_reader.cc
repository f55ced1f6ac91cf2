#include "graphs/cuda/slab_reader.h"

#include <algorithm>
#include <new>

#include "kernels/base/os_process.h"
#include "kernels/base/thread.h"

namespace glyd::cuda {
namespace {

constexpr int kSlabValues = 8 << 20;
static_assert(kSlabValues >= kMaxWidth * kTileRows);

// More would only queue for the bus.
constexpr int kMaxThreads = 15;

int Readers(int threads) { return std::min(ThreadCount(threads), kMaxThreads); }

}  // namespace

std::vector<Slab> CutIntoSlabs(absl::Span<const Weights> matrices) {
  std::vector<Slab> slabs;
  for (const Weights& matrix : matrices) {
    const int rows = kSlabValues / matrix.shape.columns / kTileRows * kTileRows;
    for (int first = 0; first < matrix.shape.rows; first += rows) {
      slabs.push_back({&matrix, first, std::min(rows, matrix.shape.rows - first)});
    }
  }
  return slabs;
}

size_t LargestSlab(absl::Span<const Slab> slabs) {
  size_t largest = 0;
  for (const Slab& slab : slabs) largest = std::max(largest, slab.values());
  return largest;
}

SlabReader::SlabReader(const WeightSource& source, std::vector<Slab> slabs)
    : source_(source),
      slabs_(std::move(slabs)),
      largest_slab_(LargestSlab(slabs_)),
      outcomes_(slabs_.size()) {}

SlabReader::~SlabReader() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
}

size_t SlabReader::Buffers(int threads) { return Readers(threads) + 2; }

absl::Status SlabReader::Start(int threads) {
  threads = Readers(threads);
  buffers_ = Buffers(threads);
  GLYD_ASSIGN_OR_RETURN(memory_, NewPinnedBytes(buffers_ * largest_slab_ * sizeof(Bf16)));
  threads_.resize(threads);
  for (std::thread& thread : threads_) {
    GLYD_RETURN_IF_ERROR(StartThread(thread, [this] { ReadAhead(); }));
  }
  return absl::OkStatus();
}

absl::StatusOr<const Bf16*> SlabReader::Next() {
  std::unique_lock lock(mutex_);
  const size_t slab = asked_++;
  changed_.notify_all();
  changed_.wait(lock, [&] { return outcomes_[slab].has_value(); });
  GLYD_RETURN_IF_ERROR(*outcomes_[slab]);
  return BufferFor(slab);
}

void SlabReader::ReadAhead() {
  std::unique_lock lock(mutex_);
  while (claimed_ < slabs_.size()) {
    const size_t index = claimed_++;
    changed_.wait(lock, [&] { return stopping_ || index + 1 < asked_ + buffers_; });
    if (stopping_) return;
    lock.unlock();
    const Slab& slab = slabs_[index];
    absl::Status status;
    try {
      status = ReadRows(source_, *slab.matrix, slab.first_row, {BufferFor(index), slab.values()});
    } catch (const std::bad_alloc&) {
      status = out_of_memory_;
    }
    lock.lock();
    outcomes_[index] = std::move(status);
    changed_.notify_all();
  }
}

Bf16* SlabReader::BufferFor(size_t slab) const {
  return static_cast<Bf16*>(memory_.get()) + slab % buffers_ * largest_slab_;
}

}  // namespace glyd::cuda
