// The product for many tokens on any supported GPU, with mma.sync.
#include "kernels/cuda/products/wide_product.cuh"

namespace glyd::cuda {

template <int kTokens, int kThreads>
__device__ void CopyInputAsync(const ProductArgs& args, int first_token, int tile, uint8_t* to) {
  const int piece = threadIdx.x % 8;
  for (int row = threadIdx.x / 8; row < kTokens; row += kThreads / 8) {
    const int token = min(first_token + row, args.tokens - 1);
    CopyAsync(to + Swizzled(row, piece), args.input[token] + tile * kTileColumns + piece * 8);
  }
}

template <Layout kLayout, int kTokens>
__global__ void __launch_bounds__(WidePlan<kLayout, kTokens>::kThreads)
    WideProduct(const __grid_constant__ WideArgs args) {
  using Tiles = TilesFor<kLayout>;
  using Plan = WidePlan<kLayout, kTokens>;
  constexpr int kStages = Plan::kStages;
  extern __shared__ __align__(128) uint8_t shared[];
  uint8_t* const table = shared + kStages * Plan::kStageBytes;
  const MatrixView& matrix = args.product.matrix;
  const int warp = Warp();
  const WarpShare share(args, blockIdx.x, blockIdx.y, blockIdx.z, warp);
  const auto stage = [&](int tile) { return shared + tile % kStages * Plan::kStageBytes; };
  const auto own_weights = [&](int tile) { return stage(tile) + warp * Tiles::kBytes; };
  const auto input = [&](int tile) { return stage(tile) + kWideStrips * Tiles::kBytes; };
  const uint8_t* weights = Tiles::Locate(matrix, share.strip, 0);
  const auto fetch = [&](int tile) {
    if (tile < share.end_tile) {
      Tiles::Fetch(matrix, weights + tile * Tiles::kTileStride, own_weights(tile));
      CopyInputAsync<kTokens, Plan::kThreads>(args.product, share.first_token, tile, input(tile));
    }
    CommitCopies();
  };

  LetNextKernelStart();
  Tiles tiles(matrix, Tiles::LoadSide(matrix, share.strip, share.first_segment, share.end_segment),
              table);
  Tiles::FillTable(table);
  AwaitEarlierKernels();
  for (int i = 0; i < kStages - 1; ++i) fetch(share.first_tile + i);

  float sums[kTokens / 2];
  SumShare<kTokens>(matrix.shape, share, sums, [&](int tile) {
    AwaitCopies<kStages - 2>();
    __syncthreads();
    fetch(tile + kStages - 1);
    TileOperands operands;
    tiles.Assemble(DecodeTile(tiles, tile, own_weights(tile), own_weights(tile)), operands);
#pragma unroll
    for (int step = 0; step < kStepsPerTile; step += 2) {
#pragma unroll
      for (int group = 0; group < kTokens / 8; ++group) {
        uint32_t tokens[4];
        LoadMatrices(tokens, input(tile) + Swizzled(8 * group + Lane() % 8, 2 * step + Lane() / 8));
        Mma(&sums[4 * group], operands[step], tokens[0], tokens[1]);
        Mma(&sums[4 * group], operands[step + 1], tokens[2], tokens[3]);
      }
    }
  });
  FinishShare<kTokens>(args, share, sums, own_weights(0));
}

template struct Instances<GLYD_IN_EVERY_LAYOUT(WideProduct, 16),
                          GLYD_IN_EVERY_LAYOUT(WideProduct, 32),
                          GLYD_IN_EVERY_LAYOUT(WideProduct, 64)>;

}  // namespace glyd::cuda
