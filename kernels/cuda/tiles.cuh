// How a warp takes a tile of each layout from device memory, through shared memory, to the
// registers that tensor cores multiply from. Every layout ends in the same registers.
#pragma once

#include "kernels/cuda/matrix.h"
#include "kernels/cuda/ptx.cuh"

namespace glyd::cuda {

inline constexpr int kStepsPerTile = kTileColumns / 16;

// A lane's share of a tile: the A operands of four 16x16 products.
using TileOperands = uint32_t[kStepsPerTile][4];

// Shared memory that a warp lends to Patch(). It may be the tile's own.
inline constexpr int kTileScratchBytes = kTileRows * kTileColumns;

class Bf16Tiles {
 public:
  static constexpr int kBytes = kTileRows * kTileColumns * sizeof(Bf16);
  static constexpr bool kPacked = false;

  struct Side {};
  __device__ static Side LoadSide(const MatrixView&, int, int, int) { return {}; }
  __device__ static void PrefetchSides(const MatrixView&, int, int) {}

  // Where this lane's share of a tile starts. The strip's next tile is kTileStride further on.
  static constexpr int kTileStride = kTileColumns * sizeof(Bf16);
  __device__ static const uint8_t* Locate(const MatrixView& matrix, int strip, int tile) {
    const size_t row = strip * kTileRows + Lane() / 8;
    return reinterpret_cast<const uint8_t*>(matrix.plain + row * matrix.shape.padded_columns() +
                                            tile * kTileColumns + Lane() % 8 * 8);
  }

  __device__ static void Fetch(const MatrixView& matrix, const uint8_t* from, uint8_t* to) {
    const uint32_t row_bytes = matrix.shape.padded_columns() * sizeof(Bf16);
#pragma unroll
    for (int row = 0; row < kTileRows; row += 4) {
      CopyOnceAsync(to + Swizzled(row + Lane() / 8, Lane() % 8), from + row * row_bytes);
    }
  }

  __device__ Bf16Tiles(const MatrixView&, Side) {}

  struct Loaded {
    TileOperands operands;
  };

  __device__ Loaded Load(const uint8_t* bytes) const {
    Loaded tile;
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      LoadMatrices(tile.operands[step], bytes + Swizzled(Lane() % 16, 2 * step + Lane() / 16));
    }
    return tile;
  }

  __device__ void Patch(int, uint8_t*, Loaded&) {}

  __device__ static void Assemble(const Loaded& tile, TileOperands& operands) {
    memcpy(operands, tile.operands, sizeof operands);
  }
};

// Reads a run of segments of one strip, tile after tile.
class TwelveBitTiles {
 public:
  static constexpr int kBytes = twelve_bit::kTileBytes;
  static constexpr bool kPacked = true;

  // What a run needs beside its tiles. It can be asked for well ahead.
  struct Side {
    uint32_t upper_base, lower_base, first_patch, end_patch;
  };
  __device__ static Side LoadSide(const MatrixView& matrix, int strip, int first_segment,
                                  int end_segment) {
    const uint8_t* bases = matrix.packed.bases + strip * kTileRows + Lane() / 4;
    const uint32_t* starts = matrix.packed.patch_starts + strip * kSegments;
    return {__ldg(bases), __ldg(bases + 8), __ldg(starts + first_segment),
            __ldg(starts + end_segment)};
  }

  // A warp brings these strips' bases and patches into L2.
  __device__ static void PrefetchSides(const MatrixView& matrix, int first_strip, int end_strip) {
    constexpr int kLinePatches = 128 / sizeof(twelve_bit::Patch);
    const twelve_bit::View& packed = matrix.packed;
    for (int strip = first_strip + Lane(); strip < end_strip; strip += kLanes) {
      PrefetchToL2(packed.bases + strip * kTileRows);
      PrefetchToL2(packed.patch_starts + strip * kSegments);
    }
    const uint32_t end = __ldg(packed.patch_starts + end_strip * kSegments);
    for (uint32_t i = __ldg(packed.patch_starts + first_strip * kSegments) + Lane() * kLinePatches;
         i < end; i += kLanes * kLinePatches) {
      PrefetchToL2(packed.patches + i);
    }
  }

  static constexpr int kTileStride = kBytes;
  __device__ static const uint8_t* Locate(const MatrixView& matrix, int strip, int tile) {
    return matrix.packed.tiles + (size_t(strip) * matrix.shape.tiles_per_strip() + tile) * kBytes +
           Lane() * 16;
  }

  __device__ static void Fetch(const MatrixView&, const uint8_t* from, uint8_t* to) {
#pragma unroll
    for (int at = 0; at < kBytes; at += kLanes * 16)
      CopyOnceAsync(to + Lane() * 16 + at, from + at);
  }

  __device__ TwelveBitTiles(const MatrixView& matrix, const Side& side)
      : upper_bases_(side.upper_base * 0x01010101),
        lower_bases_(side.lower_base * 0x01010101),
        patches_(matrix.packed.patches),
        unread_(side.first_patch + Lane()),
        end_(side.end_patch) {
    patch_ = ReadPatch();
    next_patch_ = ReadPatch();
  }

  struct Words {
    Words() = default;
    __device__ explicit Words(uint4 words) : at{words.x, words.y, words.z, words.w} {}
    uint32_t at[kStepsPerTile];
  };
  struct Loaded {
    Words upper_low, lower_low, upper_high, lower_high;
  };

  __device__ Loaded Load(const uint8_t* bytes) const {
    const uint4* own = reinterpret_cast<const uint4*>(bytes) + Lane();
    Loaded tile{Words(own[0]), Words(own[kLanes])};
    const Words codes(own[2 * kLanes]);
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      tile.upper_high.at[step] = twelve_bit::UpperRowHighBytes(codes.at[step], upper_bases_);
      tile.lower_high.at[step] = twelve_bit::LowerRowHighBytes(codes.at[step], lower_bases_);
    }
    return tile;
  }

  // The lanes scatter their patches over a tile of zeros, and each takes its own places from it. So
  // 32 patches cost what one does.
  __device__ void Patch(int index, uint8_t* scratch, Loaded& tile) {
    if (!__any_sync(kAllLanes, twelve_bit::PatchTile(patch_) == index)) return;
    uint4* own = reinterpret_cast<uint4*>(scratch) + Lane();
    own[0] = own[kLanes] = {};
    __syncwarp();
    while (twelve_bit::PatchTile(patch_) == index) {
      scratch[twelve_bit::PatchIndex(patch_)] = twelve_bit::PatchMiss(patch_);
      patch_ = next_patch_;
      next_patch_ = ReadPatch();
    }
    __syncwarp();
    const Words upper(own[0]), lower(own[kLanes]);
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      tile.upper_high.at[step] ^= upper.at[step];
      tile.lower_high.at[step] ^= lower.at[step];
    }
  }

  __device__ static void Assemble(const Loaded& tile, TileOperands& operands) {
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      operands[step][0] = __byte_perm(tile.upper_low.at[step], tile.upper_high.at[step], 0x5140);
      operands[step][1] = __byte_perm(tile.lower_low.at[step], tile.lower_high.at[step], 0x5140);
      operands[step][2] = __byte_perm(tile.upper_low.at[step], tile.upper_high.at[step], 0x7362);
      operands[step][3] = __byte_perm(tile.lower_low.at[step], tile.lower_high.at[step], 0x7362);
    }
  }

 private:
  // Each lane takes every 32nd patch, and holds one in reserve so as not to wait for memory.
  __device__ twelve_bit::Patch ReadPatch() {
    const twelve_bit::Patch patch =
        unread_ < end_ ? __ldg(patches_ + unread_) : twelve_bit::kNoPatch;
    unread_ += kLanes;
    return patch;
  }

  uint32_t upper_bases_, lower_bases_;
  const twelve_bit::Patch* patches_;
  uint32_t unread_, end_;
  twelve_bit::Patch patch_, next_patch_;
};

template <class Tiles>
__device__ inline void ReadTile(Tiles& tiles, int index, const uint8_t* bytes, uint8_t* scratch,
                                TileOperands& operands) {
  typename Tiles::Loaded tile = tiles.Load(bytes);
  tiles.Patch(index, scratch, tile);
  Tiles::Assemble(tile, operands);
}

// Calls `launch<Tiles>()` for the matrix's layout.
template <class Launch>
absl::Status WithTiles(const MatrixView& matrix, Launch launch) {
  return matrix.layout == Layout::kBf16 ? launch.template operator()<Bf16Tiles>()
                                        : launch.template operator()<TwelveBitTiles>();
}

}  // namespace glyd::cuda
