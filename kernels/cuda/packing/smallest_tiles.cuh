// Reads the smallest layout's tiles. The warp writes the escapes' exponents out as a list of bytes,
// and each lane then takes its own from there, for four weights with one byte permutation.
#pragma once

#include "kernels/cuda/packing/tiles_base.cuh"

namespace glyd::cuda {

// How many escapes each byte of marks has.
__device__ inline uint32_t CountEscapes(uint32_t marks) {
  const uint32_t flags = smallest::EscapeFlags(marks);
  const uint32_t pairs = (flags + (flags >> 2)) & 0x33333333;
  return (pairs + (pairs >> 4)) & 0x0f0f0f0f;
}

// Where in the list a lane's escapes start, for its upper row and its lower. Returns their total.
__device__ inline uint32_t LocateEscapes(const uint32_t (&counts)[2], uint32_t (&starts)[2]) {
  const uint32_t own = __dp4a(counts[0], 0x01010101U, __dp4a(counts[1], 0x01010101U, 0U) << 16);
  uint32_t through = own;
#pragma unroll
  for (int distance = 1; distance < kLanes; distance *= 2) AddLowerLane(through, distance);
  const uint32_t totals = __shfl_sync(kAllLanes, through, kLanes - 1);
  const uint32_t both = through - own + (totals << 16);
  starts[0] = both & 0xffff;
  starts[1] = both >> 16;
  return (totals >> 16) + (totals & 0xffff);
}

class SmallestTiles : public PackedTiles<Layout::kSmallest> {
 public:
  // For each byte of marks, the permutation that takes an escape's exponent from the next four in
  // the list, and any other from kMarked.
  __device__ static void FillTable(uint8_t* table) {
    for (int marks = threadIdx.x; marks < 256; marks += blockDim.x) {
      uint32_t selector = 0, escapes = 0;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const uint32_t mark = marks >> 2 * i & 3;
        selector |= (mark == smallest::kEscapeMark ? escapes++ : 4 + mark) << 4 * i;
      }
      reinterpret_cast<uint16_t*>(table)[marks] = selector;
    }
    __syncthreads();
  }

  SmallestTiles() = default;
  __device__ SmallestTiles(const MatrixView& matrix, const Side& side, const uint8_t* table)
      : PackedTiles(matrix, side),
        table_(table),
        bases_{smallest::PairOfBases(side.upper_base), smallest::PairOfBases(side.lower_base)} {}

  // Each array is the upper row's, then the lower's.
  struct Loaded {
    PlaceBytes mantissas[2], exponents[2];
    uint32_t marks[2], counts[2], starts[2];
    uint32_t octet;
  };

  __device__ Loaded Load(const uint8_t* bytes) const {
    const auto* words = reinterpret_cast<const uint32_t*>(bytes);
    Loaded tile;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      tile.marks[row] = words[smallest::kMarksOffset / 4 + row * kLanes + Lane()];
      tile.counts[row] = CountEscapes(tile.marks[row]);
      tile.mantissas[row] =
          PlaceBytes(reinterpret_cast<const uint4*>(bytes)[row * kLanes + Lane()]);
    }
    tile.octet = smallest::ReadOctet(words + smallest::kEscapesOffset / 4, Lane());
    LocateEscapes(tile.counts, tile.starts);
    return tile;
  }

  __device__ void ApplyPatches(int index, uint8_t* list, Loaded& tile) {
    __syncwarp();
    reinterpret_cast<uint2*>(list)[Lane()] = {smallest::ExponentsOf(tile.octet),
                                              smallest::ExponentsOf(tile.octet >> 16)};
    __syncwarp();
    // Not in the constructor, which would then wait for memory.
    if (!started_) write_ = smallest::WriteOf(patch());
    started_ = true;
    while (true) {
      StoreSharedIf(PatchTile(patch()) == index, patch() & smallest::kFourEscapes,
                    SharedAddress(list) + write_.entry, write_.exponents);
      if (LanesWithPatch(index) < kLastLane) break;
      TakeBatch();
      write_ = smallest::WriteOf(patch());
    }
    __syncwarp();
  }

  __device__ void Gather(const uint8_t* list, Loaded& tile) const {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const uint32_t start = SharedAddress(list) + tile.starts[row];
#pragma unroll
      for (int step = 0; step < kStepsPerTile; ++step) {
        // A dot product of bytes picks one, or sums the earlier ones, in a single instruction.
        const uint32_t entry = __dp4a(tile.marks[row], 2U << 8 * step, 0U);
        const uint32_t earlier = 0x01010101U & ((1U << 8 * step) - 1);
        const uint32_t first = step == 0 ? start : __dp4a(tile.counts[row], earlier, start);
        const uint2 words = LoadSharedWords(first & ~3U);
        tile.exponents[row].at[step] = Permute(FourBytesFrom(words.x, words.y, first), kMarked,
                                               *reinterpret_cast<const uint16_t*>(table_ + entry));
      }
    }
  }

  __device__ void Assemble(const Loaded& tile, TileOperands& operands) const {
#pragma unroll
    for (int i = 0; i < 4 * kStepsPerTile; ++i) {
      const int step = i / 4, row = i % 2;
      const uint32_t stored = __byte_perm(
          tile.mantissas[row].at[step], tile.exponents[row].at[step], i % 4 < 2 ? 0x5140 : 0x7362);
      operands[step][i % 4] = smallest::RestorePair(stored, bases_[row]);
    }
  }

 private:
  static constexpr uint32_t kMarked = smallest::kFirstMarked * 0x010101 + 0x020100;

  const uint8_t* table_;
  uint32_t bases_[2];
  bool started_ = false;
  // That of patch(), worked out once for the dozen tiles that a batch lasts.
  smallest::ListWrite write_{};
};

}  // namespace glyd::cuda
