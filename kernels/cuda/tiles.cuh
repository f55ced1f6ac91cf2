// How a warp takes a tile of each layout from device memory, through shared memory, to the
// registers that tensor cores multiply from. Every layout ends in the same registers.
#pragma once

#include "kernels/cuda/matrix.h"
#include "kernels/cuda/ptx.cuh"

namespace glyd::cuda {

inline constexpr int kStepsPerTile = kTileColumns / 16;

// A lane's share of a tile: the A operands of four 16x16 products.
using TileOperands = uint32_t[kStepsPerTile][4];

// Shared memory that a warp lends to Read(). It may be the tile's own.
inline constexpr int kTileScratchBytes = kTileRows * kTileColumns;

class Bf16Tiles {
 public:
  static constexpr int kBytes = kTileRows * kTileColumns * sizeof(Bf16);

  struct Side {};
  __device__ static Side LoadSide(const MatrixView&, int, int, int) { return {}; }

  __device__ static void Fetch(const MatrixView& matrix, int strip, int tile, uint8_t* to) {
    const size_t stride = matrix.shape.padded_columns();
    const int piece = Lane() % 8;
    const Bf16* from = matrix.plain + strip * kTileRows * stride + tile * kTileColumns + piece * 8;
#pragma unroll
    for (int i = 0; i < kTileRows / 4; ++i) {
      const int row = 4 * i + Lane() / 8;
      CopyAsync(to + Swizzled(row, piece), from + row * stride);
    }
  }

  __device__ Bf16Tiles(const MatrixView&, Side) {}

  __device__ void Read(int, const uint8_t* bytes, uint8_t*, TileOperands& operands) {
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      LoadMatrices(operands[step], bytes + Swizzled(Lane() % 16, 2 * step + Lane() / 16));
    }
  }
};

// Reads a run of segments of one strip, tile after tile.
class TwelveBitTiles {
 public:
  static constexpr int kBytes = twelve_bit::kTileBytes;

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

  __device__ static void Fetch(const MatrixView& matrix, int strip, int tile, uint8_t* to) {
    const uint8_t* from = matrix.packed.tiles + Lane() * 16 +
                          (size_t(strip) * matrix.shape.tiles_per_strip() + tile) * kBytes;
#pragma unroll
    for (int at = 0; at < kBytes; at += kLanes * 16) CopyAsync(to + Lane() * 16 + at, from + at);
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

  __device__ void Read(int tile, const uint8_t* bytes, uint8_t* scratch, TileOperands& operands) {
    const uint4* own = reinterpret_cast<const uint4*>(bytes) + Lane();
    const Words upper_low(own[0]), lower_low(own[kLanes]), codes(own[2 * kLanes]);
    Words upper_high, lower_high;
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      upper_high.at[step] = twelve_bit::UpperRowHighBytes(codes.at[step], upper_bases_);
      lower_high.at[step] = twelve_bit::LowerRowHighBytes(codes.at[step], lower_bases_);
    }
    if (__any_sync(kAllLanes, twelve_bit::PatchTile(patch_) == tile)) {
      ApplyPatches(tile, scratch, upper_high, lower_high);
    }
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      operands[step][0] = __byte_perm(upper_low.at[step], upper_high.at[step], 0x5140);
      operands[step][1] = __byte_perm(lower_low.at[step], lower_high.at[step], 0x5140);
      operands[step][2] = __byte_perm(upper_low.at[step], upper_high.at[step], 0x7362);
      operands[step][3] = __byte_perm(lower_low.at[step], lower_high.at[step], 0x7362);
    }
  }

 private:
  struct Words {
    Words() = default;
    __device__ explicit Words(uint4 words) : at{words.x, words.y, words.z, words.w} {}
    uint32_t at[kStepsPerTile];
  };

  // Each lane takes every 32nd patch, and holds one in reserve so as not to wait for memory.
  __device__ twelve_bit::Patch ReadPatch() {
    const twelve_bit::Patch patch =
        unread_ < end_ ? __ldg(patches_ + unread_) : twelve_bit::kNoPatch;
    unread_ += kLanes;
    return patch;
  }

  // The lanes scatter their patches over a tile of zeros, and each takes its own places from it. So
  // 32 patches cost what one does.
  __device__ void ApplyPatches(int tile, uint8_t* scratch, Words& upper_high, Words& lower_high) {
    uint4* own = reinterpret_cast<uint4*>(scratch) + Lane();
    own[0] = own[kLanes] = {};
    __syncwarp();
    while (twelve_bit::PatchTile(patch_) == tile) {
      scratch[twelve_bit::PatchIndex(patch_)] = twelve_bit::PatchMiss(patch_);
      patch_ = next_patch_;
      next_patch_ = ReadPatch();
    }
    __syncwarp();
    const Words upper(own[0]), lower(own[kLanes]);
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      upper_high.at[step] ^= upper.at[step];
      lower_high.at[step] ^= lower.at[step];
    }
  }

  uint32_t upper_bases_, lower_bases_;
  const twelve_bit::Patch* patches_;
  uint32_t unread_, end_;
  twelve_bit::Patch patch_, next_patch_;
};

// Calls `launch<Tiles>()` for the matrix's layout.
template <class Launch>
absl::Status WithTiles(const MatrixView& matrix, Launch launch) {
  return matrix.layout == Layout::kBf16 ? launch.template operator()<Bf16Tiles>()
                                        : launch.template operator()<TwelveBitTiles>();
}

}  // namespace glyd::cuda
