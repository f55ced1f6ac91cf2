// The tile reader for each layout. Every one ends in the same registers.
#pragma once

#include <type_traits>

#include "kernels/cuda/packing/smallest_tiles.cuh"
#include "kernels/cuda/packing/twelve_bit_tiles.cuh"

namespace glyd::cuda {

class Bf16Tiles : public TilesBase<Layout::kBf16> {
 public:
  struct Side {};
  __device__ static Side LoadSide(const MatrixView&, int, int, int) { return {}; }

  // Where this lane's share of a tile starts. The strip's next tile is kTileStride further on.
  static constexpr int kTileStride = kTileColumns * sizeof(Bf16);
  __device__ static const uint8_t* Locate(const MatrixView& matrix, int strip, int tile) {
    const size_t row = strip * kTileRows + Lane() / 8;
    return reinterpret_cast<const uint8_t*>(matrix.plain + row * matrix.shape.padded_columns() +
                                            tile * kTileColumns + Lane() % 8 * 8);
  }

  __device__ static void Fetch(const MatrixView& matrix, const uint8_t* from, uint8_t* to,
                               bool wanted = true) {
    if (!wanted) return;
    const uint32_t row_bytes = matrix.shape.padded_columns() * sizeof(Bf16);
#pragma unroll
    for (int row = 0; row < kTileRows; row += 4) {
      CopyOnceAsync(to + Swizzled(row + Lane() / 8, Lane() % 8), from + row * row_bytes);
    }
  }

  Bf16Tiles() = default;
  __device__ Bf16Tiles(const MatrixView&, Side) {}

  struct Loaded {
    TileOperands operands;
  };

  template <TensorCores = TensorCores::kBusy>
  __device__ Loaded Load(const uint8_t* bytes) const {
    Loaded tile;
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      LoadMatrices(tile.operands[step], bytes + Swizzled(Lane() % 16, 2 * step + Lane() / 16));
    }
    return tile;
  }

  template <int kTiles>
  __device__ void ApplyPatches(const TileGroup&, Loaded (&)[kTiles]) {}

  __device__ static void Assemble(const Loaded& tile, TileOperands& operands) {
    memcpy(operands, tile.operands, sizeof operands);
  }
};

template <class Tiles>
__device__ inline typename Tiles::Loaded DecodeTile(Tiles& tiles, int index, const uint8_t* bytes,
                                                    uint8_t* scratch) {
  typename Tiles::Loaded tile[] = {tiles.Load(bytes)};
  tiles.ApplyPatches({index, 1, scratch, 0}, tile);
  tiles.Gather(scratch, tile[0]);
  return tile[0];
}

template <Layout kLayout>
using TilesFor = std::conditional_t<
    kLayout == Layout::kBf16, Bf16Tiles,
    std::conditional_t<kLayout == Layout::kTwelveBit, TwelveBitTiles, SmallestTiles>>;

// For Instances: a kernel whose first template parameter is the layout, in each of them.
#define GLYD_IN_EVERY_LAYOUT(kernel, ...)                                      \
  kernel<Layout::kBf16, __VA_ARGS__>, kernel<Layout::kTwelveBit, __VA_ARGS__>, \
      kernel<Layout::kSmallest, __VA_ARGS__>

}  // namespace glyd::cuda
