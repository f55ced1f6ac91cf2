// Reads the 12-bit layout's tiles.
#pragma once

#include "kernels/cuda/packing/tiles_base.cuh"

namespace glyd::cuda {

class TwelveBitTiles : public PackedTiles<Layout::kTwelveBit> {
 public:
  TwelveBitTiles() = default;
  __device__ TwelveBitTiles(const MatrixView& matrix, const Side& side)
      : PackedTiles(matrix, side),
        upper_bases_(Permute(side.upper_base, 0, 0)),
        lower_bases_(Permute(side.lower_base, 0, 0)) {}

  struct Loaded {
    PlaceBytes upper_low, lower_low, upper_high, lower_high;
  };

  template <TensorCores = TensorCores::kBusy>
  __device__ Loaded Load(const uint8_t* bytes) const {
    const uint4* own = reinterpret_cast<const uint4*>(bytes) + Lane();
    Loaded tile{PlaceBytes(own[0]), PlaceBytes(own[kLanes])};
    const PlaceBytes codes(own[2 * kLanes]);
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      tile.upper_high.at[step] = twelve_bit::UpperRowHighBytes(codes.at[step], upper_bases_);
      tile.lower_high.at[step] = twelve_bit::LowerRowHighBytes(codes.at[step], lower_bases_);
    }
    return tile;
  }

  // The lanes scatter their patches over a tile of zeros, and each takes its own places from it. So
  // 32 patches cost what one does.
  __device__ void ApplyPatches(int index, uint8_t* scratch, Loaded& tile) {
    if (LanesWithPatch(index) == 0) return;
    uint4* own = reinterpret_cast<uint4*>(scratch) + Lane();
    own[0] = own[kLanes] = {};
    __syncwarp();
    for (;; TakeBatch()) {
      if (PatchTile(patch()) == index) {
        scratch[twelve_bit::PatchIndex(patch())] = twelve_bit::PatchMiss(patch());
      }
      if (LanesWithPatch(index) < kLastLane) break;
    }
    __syncwarp();
    const PlaceBytes upper(own[0]), lower(own[kLanes]);
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      tile.upper_high.at[step] ^= upper.at[step];
      tile.lower_high.at[step] ^= lower.at[step];
    }
  }

  template <int kTiles>
  __device__ void ApplyPatches(const TileGroup& group, Loaded (&tiles)[kTiles]) {
    if (!Seldom(__any_sync(kAllLanes, group.Has(patch())))) return;
#pragma unroll
    for (int i = 0; i < kTiles && i < group.count; ++i) {
      ApplyPatches(group.first + i, group.scratch + i * group.scratch_stride, tiles[i]);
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
  uint32_t upper_bases_, lower_bases_;
};

}  // namespace glyd::cuda
