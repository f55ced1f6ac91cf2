// A page's keys or values in shared memory: how they get there, and their products with mma.sync.
#pragma once

#include "kernels/cuda/attention/softmax.cuh"

namespace glyd::cuda {

// Shared memory holds heads as panels of 64 dimensions, whose rows are swizzled. A piece is 16
// bytes.
inline constexpr int kPanelBytes = kPagePositions * 128;

__device__ inline int InPanels(int row, int piece, int panel_bytes = kPanelBytes) {
  return piece / 8 * panel_bytes + Swizzled(row, piece % 8);
}

__device__ inline int DimensionInPanels(int row, int dimension, int panel_bytes = kPanelBytes) {
  return InPanels(row, dimension / 8, panel_bytes) + dimension % 8 * sizeof(Bf16);
}

// Shares out the pieces of kRows rows among kThreads, for kBand dimensions from `dimension` on.
// `copy(to, from, row, present)` starts one on its way. Those that are not present, from row `rows`
// on or past the stride, must become zeros: what a page holds beyond its sequence's end may be
// NaNs.
template <int kBand, int kRows, int kThreads, class Copy>
__device__ inline void ForEachPiece(uint8_t* to, const Bf16* from, int dimension, int stride,
                                    int rows, Copy copy) {
  constexpr int kPieces = kBand / 8;
  const int piece = threadIdx.x % kPieces;
  const int own_row = threadIdx.x % kThreads / kPieces;
  dimension += piece * 8;
  const int rows_left = dimension < stride ? rows - own_row : 0;
  from += own_row * stride + min(dimension, stride - 8);
#pragma unroll
  for (int row = 0; row < kRows; row += kThreads / kPieces) {
    copy(to + InPanels(own_row + row % 8, piece) + row / 8 * 8 * 128, from + row * stride,
         own_row + row, row < rows_left);
  }
}

template <int kBand, int kThreads>
__device__ inline void FetchPage(uint8_t* to, const Bf16* from, int stride, int rows,
                                 int dimension = 0) {
  ForEachPiece<kBand, kPagePositions, kThreads>(
      to, from, dimension, stride, rows, [](uint8_t* piece, const Bf16* source, int, bool present) {
        CopyOrZeroAsync(piece, source, present);
      });
}

// A block with one slice of the output takes a page in turns: each band of the keys, and then each
// band of that slice of the values.
template <int kSize, int kBand>
struct SliceBands {
  static constexpr int kOfKeys = kSize / kBand;
  static constexpr int kOfValues = kSliceSize<kSize> / kBand;
  static constexpr int kTurns = kOfKeys + kOfValues;

  template <int kThreads>
  __device__ static void Fetch(uint8_t* to, const HeadShape& shape, const Bf16* keys, int rows,
                               int slice, int turn) {
    const bool values = turn >= kOfKeys;
    FetchPage<kBand, kThreads>(to, values ? keys + shape.values_offset() : keys, shape.stride(),
                               rows, values ? slice + (turn - kOfKeys) * kBand : turn * kBand);
  }
};

// Adds the products of dimensions 16 x step on to the scores of the 16 keys at `keys`.
__device__ inline void ScoreKeys(const uint32_t (&queries)[4], const uint8_t* keys, int step,
                                 float* scores) {
  uint32_t key[4];
  LoadMatrices(key, keys + InPanels(Lane() / 16 * 8 + Lane() % 8, 2 * step + Lane() / 8 % 2));
  Mma(scores, queries, key[0], key[1]);
  Mma(scores + 4, queries, key[2], key[3]);
}

// Adds a page's weighted values to the sums of 2 x kCount dimensions, from a piece on.
template <int kCount>
__device__ inline void AddValues(const WeightOperands& weights, const uint8_t* values,
                                 int first_piece, float (&sums)[kCount]) {
#pragma unroll
  for (int step = 0; step < kPagePositions / 16; ++step) {
#pragma unroll
    for (int i = 0; i < kCount / 8; ++i) {
      uint32_t value[4];
      LoadMatricesTransposed(value, values + step * 16 * 128 +
                                        InPanels(Lane() % 16, first_piece + 2 * i + Lane() / 16));
      Mma(&sums[8 * i], weights[step], value[0], value[1]);
      Mma(&sums[8 * i + 4], weights[step], value[2], value[3]);
    }
  }
}

}  // namespace glyd::cuda
