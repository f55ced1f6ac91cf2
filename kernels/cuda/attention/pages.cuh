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

// Shares out the pieces of kRows rows among kThreads. `copy(to, from, row, present)` starts one on
// its way. Those that are not present, from row `rows` on or past the stride, must become zeros:
// what a page holds beyond its sequence's end may be NaNs.
template <int kSize, int kRows, int kThreads, class Copy>
__device__ inline void ForEachPiece(uint8_t* to, const Bf16* from, int stride, int rows,
                                    Copy copy) {
  constexpr int kPieces = kSize / 8;
  const int piece = threadIdx.x % kPieces;
  const int own_row = threadIdx.x % kThreads / kPieces;
  const int rows_left = piece * 8 < stride ? rows - own_row : 0;
  from += own_row * stride + min(piece * 8, stride - 8);
#pragma unroll
  for (int row = 0; row < kRows; row += kThreads / kPieces) {
    copy(to + InPanels(own_row + row % 8, piece) + row / 8 * 8 * 128, from + row * stride,
         own_row + row, row < rows_left);
  }
}

template <int kSize, int kThreads>
__device__ inline void FetchPage(uint8_t* to, const Bf16* from, int stride, int rows) {
  ForEachPiece<kSize, kPagePositions, kThreads>(
      to, from, stride, rows, [](uint8_t* piece, const Bf16* source, int, bool present) {
        CopyOrZeroAsync(piece, source, present);
      });
}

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
