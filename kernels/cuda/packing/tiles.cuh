// The tile reader for each layout. Every one ends in the same registers.
#pragma once

#include "kernels/cuda/packing/smallest_tiles.cuh"
#include "kernels/cuda/packing/twelve_bit_tiles.cuh"

namespace glyd::cuda {

class Bf16Tiles : public TilesBase {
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

  Bf16Tiles() = default;
  __device__ Bf16Tiles(const MatrixView&, Side, const uint8_t*) {}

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

  __device__ void ApplyPatches(int, uint8_t*, Loaded&) {}

  __device__ static void Assemble(const Loaded& tile, TileOperands& operands) {
    memcpy(operands, tile.operands, sizeof operands);
  }
};

template <class Tiles>
__device__ inline typename Tiles::Loaded DecodeTile(Tiles& tiles, int index, const uint8_t* bytes,
                                                    uint8_t* scratch) {
  typename Tiles::Loaded tile = tiles.Load(bytes);
  tiles.ApplyPatches(index, scratch, tile);
  tiles.Gather(scratch, tile);
  return tile;
}

// Calls `launch<Tiles>()` for the layout of a packed matrix.
template <class Launch>
absl::Status WithPackedTiles(const MatrixView& matrix, Launch launch) {
  return matrix.layout == Layout::kTwelveBit ? launch.template operator()<TwelveBitTiles>()
                                             : launch.template operator()<SmallestTiles>();
}

template <class Launch>
absl::Status WithTiles(const MatrixView& matrix, Launch launch) {
  return matrix.layout == Layout::kBf16 ? launch.template operator()<Bf16Tiles>()
                                        : WithPackedTiles(matrix, launch);
}

}  // namespace glyd::cuda
