#include "kernels/cuda/packing/pack_kernels.h"
#include "kernels/cuda/packing/tiles.cuh"

namespace glyd::cuda {

// It decodes with the products' own code.
template <Layout kLayout>
__global__ void UnpackStrips(UnpackArgs args) {
  using Tiles = TilesFor<kLayout>;
  __shared__ __align__(16) uint8_t staged[kSegments][Bf16Tiles::kBytes];
  const MatrixShape& shape = args.matrix.shape;
  const int strip = args.first_strip + blockIdx.x;
  const int segment = Warp();
  uint8_t* own = staged[segment];
  TakeTurn();
  Tiles tiles(args.matrix, Tiles::LoadSide(args.matrix, strip, segment, segment + 1));
  const size_t stride = shape.padded_columns();
  const uint8_t* const strip_bytes =
      args.matrix.packed.tiles + size_t(strip) * shape.tiles_per_strip() * Tiles::kBytes;
  const int first = shape.SegmentStart(segment), end = shape.SegmentStart(segment + 1);
  // A few strips have too few warps to keep memory busy by their loads alone.
  constexpr int kAhead = 3;
  const auto prefetch = [&](int tile) {
    if (tile < end && Lane() * 128 < Tiles::kBytes) {
      PrefetchToL2(strip_bytes + tile * Tiles::kBytes + Lane() * 128);
    }
  };
  for (int i = 1; i < kAhead; ++i) prefetch(first + i);
  for (int tile = first; tile < end; ++tile) {
    prefetch(tile + kAhead);
    TileOperands operands;
    tiles.Assemble(DecodeTile(tiles, tile, strip_bytes + tile * Tiles::kBytes, own), operands);

    // Through shared memory, so that rows leave in whole cache lines.
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kStepsPerTile * 4; ++i) {
      uint8_t* piece = own + Swizzled(Lane() / 4 + i % 2 * 8, i / 2);
      reinterpret_cast<uint32_t*>(piece)[Lane() % 4] = operands[i / 4][i % 4];
    }
    __syncwarp();
    Bf16* out = args.out + blockIdx.x * kTileRows * stride + tile * kTileColumns + Lane() % 8 * 8;
    for (int row = Lane() / 8; row < kTileRows; row += 4) {
      *reinterpret_cast<uint4*>(out + row * stride) =
          *reinterpret_cast<const uint4*>(own + Swizzled(row, Lane() % 8));
    }
    __syncwarp();
  }
}

template struct Instances<UnpackStrips<Layout::kTwelveBit>, UnpackStrips<Layout::kSmallest>>;

}  // namespace glyd::cuda
