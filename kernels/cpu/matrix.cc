#include "kernels/cpu/matrix.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/cpu/pack.h"
#include "kernels/cpu/unpack.h"

namespace glyd::cpu {

// Fills a matrix a slab at a time. Each task of a slab reads and stores a few strips.
class Matrix::Loader {
 public:
  Loader(const MatrixSource& source, Matrix& matrix)
      : source_(source),
        matrix_(matrix),
        shape_(source.shape),
        packed_(matrix.layout_ != Layout::kBf16),
        task_strips_(CeilDiv(kTaskTiles, shape_.tiles_per_strip())) {}

  // False, with the memory given back, once there are too many patches.
  absl::StatusOr<bool> Fill(ThreadPool& pool, MemoryMeter& memory) {
    GLYD_RETURN_IF_ERROR(memory.Allocate(matrix_.tiles_, shape_.tiles() * matrix_.tile_bytes()));
    if (packed_) {
      GLYD_RETURN_IF_ERROR(memory.Allocate(matrix_.bases_, shape_.padded_rows()));
      GLYD_RETURN_IF_ERROR(memory.Allocate(matrix_.patch_starts_, PatchStartCount(shape_)));
    }
    const int slab_strips = task_strips_ * kSlabTasksPerThread * pool.threads();
    for (int first = 0; first < shape_.strips(); first += slab_strips) {
      const int end = std::min(first + slab_strips, shape_.strips());
      GLYD_RETURN_IF_ERROR(FillSlab(first, end, pool));
      if (packed_ && !WorthPacking(shape_, matrix_.layout_, patches_.size())) {
        memory.Free(matrix_.tiles_);
        memory.Free(matrix_.bases_);
        memory.Free(matrix_.patch_starts_);
        return false;
      }
      GLYD_RETURN_IF_ERROR(source_.progress(std::min(end * kTileRows, shape_.rows)));
    }
    if (packed_) {
      const absl::Span<uint32_t> starts = matrix_.patch_starts_.span();
      std::partial_sum(starts.begin(), starts.end(), starts.begin());
      GLYD_RETURN_IF_ERROR(memory.Allocate(matrix_.patches_, patches_.size()));
      std::copy(patches_.begin(), patches_.end(), matrix_.patches_.data());
    }
    return true;
  }

 private:
  static constexpr int kTaskTiles = 64;  // stays in the processor's cache from read to store
  static constexpr int kSlabTasksPerThread = 32;

  absl::Status FillSlab(int first, int end, ThreadPool& pool) {
    const int tasks = CeilDiv(end - first, task_strips_);
    std::vector<std::vector<Patch>> patches(tasks);
    GLYD_RETURN_IF_ERROR(pool.TryRun(tasks, [&](int task) {
      const int from = first + task * task_strips_;
      return FillStrips(from, std::min(from + task_strips_, end), patches[task]);
    }));
    for (const auto& some : patches) patches_.insert(patches_.end(), some.begin(), some.end());
    return absl::OkStatus();
  }

  absl::Status FillStrips(int first, int end, std::vector<Patch>& patches) {
    const size_t columns = shape_.columns;
    const int rows = std::min(end * kTileRows, shape_.rows) - first * kTileRows;
    GLYD_ASSIGN_OR_RETURN(const auto values, HostBuffer<Bf16>::Allocate(rows * columns));
    GLYD_RETURN_IF_ERROR(source_.read(first * kTileRows, values.span()));
    for (size_t strip = first; strip < size_t(end); ++strip) {
      const int row = static_cast<int>(strip - first) * kTileRows;
      const Strip in{&values[row * columns], {std::min(kTileRows, rows - row), shape_.columns}};
      const int stack_strips = StripsInPanel(shape_, static_cast<int>(strip / kPanelStrips));
      const StripTiles tiles{&matrix_.tiles_[matrix_.StripOffset(strip)],
                             size_t(stack_strips) * matrix_.tile_bytes()};
      if (packed_) {
        // A segment's count goes in the entry after its own, where a running sum makes it a start.
        PackStrip(in, matrix_.layout_, tiles, &matrix_.bases_[strip * kTileRows],
                  &matrix_.patch_starts_[strip * kSegments + 1], patches);
      } else {
        TileStrip(in, tiles);
      }
    }
    return absl::OkStatus();
  }

  const MatrixSource& source_;
  Matrix& matrix_;
  const MatrixShape shape_;
  const bool packed_;
  const int task_strips_;
  std::vector<Patch> patches_;
};

absl::StatusOr<Matrix> Matrix::Load(const MatrixSource& source, Layout layout, ThreadPool& pool,
                                    MemoryMeter& memory) {
  Matrix matrix(source.shape, layout);
  GLYD_ASSIGN_OR_RETURN(const bool filled, Loader(source, matrix).Fill(pool, memory));
  if (!filled) return Load(source, Layout::kBf16, pool, memory);
  return matrix;
}

size_t Matrix::bytes() const {
  return tiles_.bytes() + bases_.bytes() + patch_starts_.bytes() + patches_.bytes();
}

absl::Span<const Patch> Matrix::StripPatches(int index) const {
  const uint32_t* starts = &patch_starts_[size_t(index) * kSegments];
  return {patches_.data() + starts[0], starts[kSegments] - starts[0]};
}

void Matrix::ReadRow(int row, absl::Span<float> out) const {
  PanelReader reader(*this, row / kPanelRows);
  alignas(64) Bf16 scratch[kStackWeights];
  for (int first = 0; first < shape_.columns; first += kTileColumns) {
    const Bf16* stack = reader.Read(1, scratch);
    for (int column = first; column < std::min(first + kTileColumns, shape_.columns); ++column) {
      out[column] = ToFloat(stack[IndexOf(row % kPanelRows, column - first)]);
    }
  }
}

}  // namespace glyd::cpu
