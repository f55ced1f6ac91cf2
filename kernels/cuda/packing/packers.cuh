// How a warp encodes one tile in each packed layout. A block has a strip, and each lane
// visits its own share of the tile's patches.
#pragma once

#include <type_traits>

#include "kernels/cuda/packing/pack_kernels.h"
#include "kernels/cuda/packing/smallest_tiles.cuh"
#include "kernels/cuda/reduce.cuh"

namespace glyd::cuda {

// Place `i` of the 16 that this lane has in a row of a tile.
__device__ inline uint32_t WeightOrPadding(const PackArgs& args, int tile, int row, int i,
                                           Bf16 padding) {
  const int column = tile * kTileColumns + ColumnAt(Lane() % 4 * 16 + i);
  const bool present = row < args.shape.rows && column < args.shape.columns;
  return present ? args.rows[size_t(row) * args.shape.columns + column] : padding;
}

// This lane's upper row is 0, and its lower row 1.
__device__ inline int OwnRow(int half) { return blockIdx.x * kTileRows + half * 8 + Lane() / 4; }

__device__ inline uint4 AsVector(const uint32_t (&words)[4]) {
  return {words[0], words[1], words[2], words[3]};
}

class TwelveBitPacker {
 public:
  static constexpr int kBins = twelve_bit::kMagnitudes;
  __device__ static int BinOf(Bf16 weight) { return weight >> 8 & 0x7f; }
  __device__ static int ChooseBase(const uint32_t* counts) {
    return twelve_bit::ChooseBase(counts);
  }

  __device__ TwelveBitPacker(const PackArgs& args, int tile) : tile_(tile) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const uint32_t base = __ldcg(args.bases + OwnRow(half));
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const uint32_t weight = WeightOrPadding(args, tile, OwnRow(half), i, base << 8);
        const uint32_t miss = twelve_bit::Miss(weight >> 8, base);
        low_[half][i / 4] |= (weight & 0xff) << i % 4 * 8;
        codes_[half][i / 4] |= twelve_bit::Code(weight >> 8, base) << i % 4 * 8;
        misses_[half][i / 4] |= miss << i % 4 * 8;
      }
    }
  }

  __device__ void Write(uint8_t* bytes) const {
    const auto codes = [&](int i) { return twelve_bit::JoinCodes(codes_[0][i], codes_[1][i]); };
    auto* out = reinterpret_cast<uint4*>(bytes) + Lane();
    out[0] = AsVector(low_[0]);
    out[kLanes] = AsVector(low_[1]);
    out[2 * kLanes] = {codes(0), codes(1), codes(2), codes(3)};
  }

  template <class Visit>
  __device__ void VisitPatches(Visit visit) const {
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      const int half = i / 16, place = Lane() % 4 * 16 + i % 16;
      const uint32_t miss = misses_[half][i % 16 / 4] >> i % 4 * 8 & 0xff;
      if (miss != 0) visit(twelve_bit::MakePatch(tile_, half * 8 + Lane() / 4, place, miss));
    }
  }

 private:
  int tile_;
  uint32_t low_[2][4] = {}, codes_[2][4] = {}, misses_[2][4] = {};
};

class SmallestPacker {
 public:
  static constexpr int kBins = smallest::kBins;
  __device__ static int BinOf(Bf16 weight) { return smallest::BinOf(weight); }
  __device__ static int ChooseBase(const uint32_t* counts) { return smallest::ChooseBase(counts); }

  __device__ SmallestPacker(const PackArgs& args, int tile) : tile_(tile) {
    uint32_t exponents[2][4];
#pragma unroll
    for (int half = 0; half < 2; ++half) Split(args, half, exponents[half]);
    uint32_t next[2];
    quads_ =
        CeilDiv<int>(LocateEscapes({CountEscapes(marks_[0]), CountEscapes(marks_[1])}, next), 4);

    __syncwarp();
    for (int quad = Lane(); quad < kTileWeights / 4; quad += kLanes) list()[quad] = 0;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      if ((marks_[i / 16] >> i % 16 * 2 & 3) != smallest::kEscapeMark) continue;
      reinterpret_cast<uint8_t*>(list())[next[i / 16]++] =
          exponents[i / 16][i % 16 / 4] >> i % 4 * 8;
    }
    __syncwarp();
  }

  __device__ void Write(uint8_t* bytes) const {
    __shared__ uint32_t all_octets[kSegments][smallest::kOctets];
    uint32_t* octets = all_octets[threadIdx.x / kLanes];
    auto* words = reinterpret_cast<uint32_t*>(bytes);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      reinterpret_cast<uint4*>(bytes)[half * kLanes + Lane()] = AsVector(mantissas_[half]);
      words[smallest::kMarksOffset / 4 + half * kLanes + Lane()] = marks_[half];
    }
    const auto nibbles = [&](int quad) {
      return smallest::EncodeEscapes(tile_, quad, list()[quad], [](Patch) {});
    };
    octets[Lane()] = nibbles(2 * Lane()) | nibbles(2 * Lane() + 1) << 16;
    __syncwarp();
    if (Lane() < smallest::kEscapeWords) {
      words[smallest::kEscapesOffset / 4 + Lane()] = smallest::EscapePlaneWord(octets, Lane());
    }
  }

  template <class Visit>
  __device__ void VisitPatches(Visit visit) const {
    for (int quad = Lane(); quad < quads_; quad += kLanes) {
      smallest::EncodeEscapes(tile_, quad, list()[quad], visit);
    }
  }

 private:
  // The exponents of the warp's escapes.
  __device__ static uint32_t* list() {
    __shared__ uint32_t lists[kSegments][kTileWeights / 4];
    return lists[threadIdx.x / kLanes];
  }

  __device__ void Split(const PackArgs& args, int half, uint32_t (&exponents)[4]) {
    const int base = __ldcg(args.bases + OwnRow(half));
    const auto stored = [&](int i) {
      const auto weight = [&](int place) {
        return WeightOrPadding(args, tile_, OwnRow(half), place, smallest::Padding(base));
      };
      return smallest::StorePair(weight(i) | weight(i + 1) << 16, smallest::PairOfBases(base));
    };
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      const uint32_t first = stored(4 * step), second = stored(4 * step + 2);
      mantissas_[half][step] = __byte_perm(first, second, 0x6420);
      exponents[step] = __byte_perm(first, second, 0x7531);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        marks_[half] |= smallest::MarkOf(exponents[step] >> 8 * i & 0xff) << (4 * step + i) * 2;
      }
    }
  }

  int tile_;
  int quads_;
  uint32_t mantissas_[2][4], marks_[2] = {};
};

template <Layout kLayout>
using PackerFor =
    std::conditional_t<kLayout == Layout::kTwelveBit, TwelveBitPacker, SmallestPacker>;

}  // namespace glyd::cuda
