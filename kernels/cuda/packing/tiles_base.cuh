// What every layout's tile reader has. A warp takes a tile from shared memory to the registers that
// tensor cores multiply from, in four stages: Load, ApplyPatches, Gather and Assemble. They are
// apart so that a kernel can interleave two tiles, and reuse shared memory after the third.
#pragma once

#include "kernels/cuda/packing/matrix_view.h"
#include "kernels/cuda/ptx.cuh"

namespace glyd::cuda {

inline constexpr int kStepsPerTile = kTileColumns / 16;

// A lane's share of a tile: the A operands of four 16x16 products.
using TileOperands = uint32_t[kStepsPerTile][4];

// Whether a kernel can spare its tensor cores for decoding.
enum class TensorCores { kBusy, kIdle };

// Consecutive tiles of a strip that are decoded side by side, and their scratch.
struct TileGroup {
  __device__ bool Has(Patch patch) const { return unsigned(PatchTile(patch) - first) < count; }

  int first;
  unsigned count;
  uint8_t* scratch;
  int scratch_stride;
};

template <Layout kTileLayout>
struct TilesBase {
  static constexpr Layout kLayout = kTileLayout;
  static constexpr int kBytes = TileBytes(kLayout);

  template <class Loaded>
  __device__ void Gather(const uint8_t*, Loaded&) const {}
};

// A byte for each of a lane's 16 places in a row.
struct PlaceBytes {
  PlaceBytes() = default;
  __device__ explicit PlaceBytes(uint4 words) : at{words.x, words.y, words.z, words.w} {}
  uint32_t at[kStepsPerTile];
};

// Reads a run of segments of one strip, tile after tile. Its loads skip the L1 cache, since an
// earlier kernel may just have fetched the matrix from host memory.
template <Layout kTileLayout>
class PackedTiles : public TilesBase<kTileLayout> {
 public:
  using TilesBase<kTileLayout>::kBytes;

  // What a run needs beside its tiles. It can be asked for well ahead.
  struct Side {
    int upper_base, lower_base;
    uint32_t first_patch, end_patch;
  };
  __device__ static Side LoadSide(const MatrixView& matrix, int strip, int first_segment,
                                  int end_segment) {
    const int16_t* bases = matrix.packed.bases + strip * kTileRows + Lane() / 4;
    const uint32_t* starts = matrix.packed.patch_starts + strip * kSegments;
    return {__ldcg(bases), __ldcg(bases + 8), __ldcg(starts + first_segment),
            __ldcg(starts + end_segment)};
  }

  static constexpr int kTileStride = kBytes;
  __device__ static const uint8_t* Locate(const MatrixView& matrix, int strip, int tile) {
    return matrix.packed.tiles + (size_t(strip) * matrix.shape.tiles_per_strip() + tile) * kBytes +
           Lane() * 16;
  }

  __device__ static void Fetch(const MatrixView&, const uint8_t* from, uint8_t* to,
                               bool wanted = true) {
#pragma unroll
    for (int at = 0; at < kBytes; at += kLanes * 16) {
      CopyOnceAsyncIf(wanted & (at + kLanes * 16 <= kBytes || at + Lane() * 16 < kBytes),
                      to + Lane() * 16, from, at);
    }
  }

 protected:
  PackedTiles() = default;
  __device__ PackedTiles(const MatrixView& matrix, const Side& side)
      : patches_(matrix.packed.patches), unread_(side.first_patch + Lane()), end_(side.end_patch) {
    next_patch_ = ReadPatch();
    TakeBatch();
  }

  // The warp holds a batch of 32 patches, one to a lane, and the next so as not to wait for memory.
  __device__ Patch patch() const { return patch_; }
  __device__ void TakeBatch() {
    patch_ = next_patch_;
    next_patch_ = ReadPatch();
  }

  // A bit for each lane whose patch is this tile's. With the last lane's, the batch is used up.
  __device__ uint32_t LanesWithPatch(int tile) const {
    return __ballot_sync(kAllLanes, PatchTile(patch_) == tile);
  }
  static constexpr uint32_t kLastLane = 1U << (kLanes - 1);

 private:
  __device__ Patch ReadPatch() {
    const Patch patch = unread_ < end_ ? __ldcg(patches_ + unread_) : kNoPatch;
    unread_ += kLanes;
    return patch;
  }

  const Patch* patches_;
  uint32_t unread_, end_;
  Patch patch_, next_patch_;
};

}  // namespace glyd::cuda
