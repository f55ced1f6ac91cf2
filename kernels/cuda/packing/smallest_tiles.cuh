// Reads the smallest layout's tiles. The warp writes the escapes' exponents out as a list of bytes,
// and each lane then takes its own from there, for four weights with one byte permutation.
#pragma once

#include "kernels/cuda/packing/tiles_base.cuh"

namespace glyd::cuda {

// Of a word's 16 marks, which are escapes: a nibble for each of the even ones, and of the odd.
struct EscapeNibbles {
  __device__ explicit EscapeNibbles(uint32_t marks)
      : even(marks & marks >> 1 & 0x11111111), odd(marks >> 2 & marks >> 3 & 0x11111111) {}
  uint32_t even, odd;
};

// How many escapes each byte of marks has.
__device__ inline uint32_t CountEscapes(uint32_t marks) {
  const EscapeNibbles escapes(marks);
  const uint32_t pairs = escapes.even + escapes.odd;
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

// The same running count in a quarter of the instructions, for a kernel whose tensor cores are
// mostly idle. The counts are a matrix of 16 rows by 16 bytes of marks. Returns where the upper
// row's first eight places start, and its last eight; then the lower row's.
__device__ inline uint4 LocateEscapesByMma(const uint32_t (&counts)[2]) {
  constexpr uint32_t kOnes = 0x01010101;
  const int g = Lane() / 4, q = Lane() % 4;
  // Of rows 2q, 2q + 1, 2q + 8 and 2q + 9.
  const uint4 totals = MultiplyBytes({kOnes, 0, 0, kOnes}, {counts[0], counts[1]});
  const uint32_t total_bytes = ((totals.w * 256 + totals.z) * 256 + totals.y) * 256 + totals.x;
  const uint32_t earlier_rows = (2 * q < g ? 0x1 : 0) | (2 * q + 1 < g ? 0x100 : 0);
  const uint32_t earlier_bytes = (2 * q < g ? 0x101 : 0) | (2 * q + 1 < g ? 0x1010000 : 0);
  return MultiplyBytes({counts[0], counts[1], earlier_rows, earlier_rows << 16 | 0x101},
                       {earlier_bytes, total_bytes});
}

// A selector for each even mark, and each odd one. An escape picks the next unused byte of a
// permutation's first word, and any other mark its own byte of the second.
__device__ inline uint2 SelectorsOf(uint32_t marks) {
  const EscapeNibbles escapes(marks);
  const auto select = [](uint32_t marks, uint32_t escapes, uint32_t earlier) {
    return SelectBits(3 * escapes + 0xcccccccc, earlier, marks) - 4 * escapes;
  };
  // How many escapes come earlier in the same byte, plus 4.
  const uint32_t before_even = ((escapes.even + escapes.odd) & 0x0f0f0f0f) * 16 + 0x44444444;
  return {select(marks, escapes.even, before_even),
          select(marks >> 2, escapes.odd, before_even + escapes.even)};
}

class SmallestTiles : public PackedTiles<Layout::kSmallest> {
 public:
  SmallestTiles() = default;
  __device__ SmallestTiles(const MatrixView& matrix, const Side& side)
      : PackedTiles(matrix, side),
        bases_{smallest::PairOfBases(side.upper_base), smallest::PairOfBases(side.lower_base)} {}

  // Each array is the upper row's, then the lower's.
  struct Loaded {
    PlaceBytes mantissas[2];
    PlaceBytes exponents[2];  // of places 0, 2, 1 and 3 in each word
    uint2 selectors[2];
    uint32_t counts[2];
    uint32_t starts[2][2];  // in the list, for each eight places
    uint32_t octet;
  };

  template <TensorCores kTensorCores = TensorCores::kBusy>
  __device__ Loaded Load(const uint8_t* bytes) const {
    const auto* words = reinterpret_cast<const uint32_t*>(bytes);
    Loaded tile;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const uint32_t marks = words[smallest::kMarksOffset / 4 + row * kLanes + Lane()];
      tile.counts[row] = CountEscapes(marks);
      tile.selectors[row] = SelectorsOf(marks);
      tile.mantissas[row] =
          PlaceBytes(reinterpret_cast<const uint4*>(bytes)[row * kLanes + Lane()]);
    }
    tile.octet = smallest::ReadOctet(words + smallest::kEscapesOffset / 4, Lane());
    if constexpr (kTensorCores == TensorCores::kIdle) {
      const uint4 starts = LocateEscapesByMma(tile.counts);
      memcpy(tile.starts, &starts, sizeof starts);
    } else {
      uint32_t starts[2];
      LocateEscapes(tile.counts, starts);
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        tile.starts[row][0] = starts[row];
        tile.starts[row][1] = __dp4a(tile.counts[row], 0x0101U, starts[row]);
      }
    }
    return tile;
  }

  // One pass patches all the lists, and takes no branch unless it uses the batch up.
  template <int kTiles>
  __device__ void ApplyPatches(const TileGroup& group, Loaded (&tiles)[kTiles]) {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kTiles; ++i)
      ListEscapes(tiles[i], group.scratch + i * group.scratch_stride);
    __syncwarp();
    const auto uses_batch_up = [&] {
      const smallest::ListWrite write = smallest::WriteOf(patch());
      const uint32_t list =
          SharedAddress(group.scratch) + (PatchTile(patch()) - group.first) * group.scratch_stride;
      StoreSharedIf(group.Has(patch()), write.four, list + write.entry, write.exponents);
      return __ballot_sync(kAllLanes, group.Has(patch())) >= kLastLane;
    };
    if (Seldom(uses_batch_up())) {
      do TakeBatch();
      while (uses_batch_up());
    }
    __syncwarp();
  }

  __device__ void Gather(const uint8_t* list, Loaded& tile) const {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const uint2 selectors = tile.selectors[row];
      const auto pick = [&](int step, uint32_t escapes) {
        const uint32_t selector = Permute(selectors.x, selectors.y, 0x40 + 0x11 * step);
        tile.exponents[row].at[step] = Permute(escapes, kMarked, selector);
      };
#pragma unroll
      for (int step = 0; step < kStepsPerTile; step += 2) {
        const uint32_t first = tile.starts[row][step / 2];
        const uint3 words = LoadSharedWords(SharedAddress(list) + (first & ~3U));
        const uint32_t low = FourBytesFrom(words.x, words.y, first);
        const uint32_t high = FourBytesFrom(words.y, words.z, first);
        // A dot product of bytes picks one and scales it, in a single instruction.
        const uint32_t used_bits = __dp4a(tile.counts[row], 8U << 8 * step, 0U);
        pick(step, low);
        pick(step + 1, __funnelshift_rc(low, high, used_bits));
      }
    }
  }

  __device__ void Assemble(const Loaded& tile, TileOperands& operands) const {
#pragma unroll
    for (int i = 0; i < 4 * kStepsPerTile; ++i) {
      const int step = i / 4, row = i % 2;
      const uint32_t stored = __byte_perm(
          tile.mantissas[row].at[step], tile.exponents[row].at[step], i % 4 < 2 ? 0x6140 : 0x7352);
      operands[step][i % 4] = smallest::RestorePair(stored, bases_[row]);
    }
  }

 private:
  __device__ static void ListEscapes(const Loaded& tile, uint8_t* list) {
    reinterpret_cast<uint2*>(list)[Lane()] = {smallest::ExponentsOf(tile.octet),
                                              smallest::ExponentsOf(tile.octet >> 16)};
  }

  static constexpr uint32_t kMarked = smallest::kFirstMarked * 0x010101 + 0x020100;

  uint32_t bases_[2];
};

}  // namespace glyd::cuda
