// A weight matrix in host memory, in any layout.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "kernels/cpu/extensions.h"
#include "kernels/cpu/memory_meter.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/layouts/sizes.h"

namespace glyd::cpu {

struct MatrixSource {
  MatrixShape shape;
  // Fills `out` with whole rows. Several threads call it at once.
  absl::FunctionRef<absl::Status(int first_row, absl::Span<Bf16> out)> read;
  // Called on the loading thread after each slab, with how many rows are stored. The count starts
  // again for a matrix that turns out not to be worth packing.
  absl::FunctionRef<absl::Status(int rows)> progress;
};

class Matrix {
 public:
  // Stores it as bf16 where that is asked for, or is no larger.
  static absl::StatusOr<Matrix> Load(const MatrixSource& source, Layout layout, ThreadPool& pool,
                                     MemoryMeter& memory);

  MatrixShape shape() const { return shape_; }
  Layout layout() const { return layout_; }
  const Extensions& extensions() const { return extensions_; }
  size_t patches() const { return patches_.size(); }
  size_t bytes() const;

  int tile_bytes() const { return TileBytes(layout_); }
  const uint8_t* panel(int index) const {
    return &tiles_[StripOffset(size_t(index) * kPanelStrips)];
  }

  // For the packed layouts alone.
  const int16_t* StripBases(int index) const { return &bases_[size_t(index) * kTileRows]; }
  absl::Span<const Patch> StripPatches(int index) const;

  // The row as it was given, bit for bit; `out` has a value for each column.
  void ReadRow(int row, absl::Span<float> out) const;

 private:
  class Loader;

  Matrix(MatrixShape shape, Layout layout) : shape_(shape), layout_(layout) {}

  // Of its first tile.
  size_t StripOffset(size_t index) const {
    const size_t in_panel = index % kPanelStrips;
    return ((index - in_panel) * shape_.tiles_per_strip() + in_panel) * tile_bytes();
  }

  MatrixShape shape_;
  Layout layout_;
  Extensions extensions_ = FindExtensions();
  HostBuffer<uint8_t> tiles_;
  HostBuffer<int16_t> bases_;
  HostBuffer<uint32_t> patch_starts_;
  HostBuffer<Patch> patches_;
};

}  // namespace glyd::cpu
