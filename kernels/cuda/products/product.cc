// Chooses a kernel and its shape, from the matrix's shape, the tokens and the device alone.
#include "kernels/cuda/products/product.h"

#include <algorithm>
#include <bit>

#include "kernels/base/batch.h"
#include "kernels/cuda/products/narrow_kernels.h"
#include "kernels/cuda/products/product_kernels.h"

namespace glyd::cuda {

template <Layout, int kTokens>
void WideProduct(WideArgs);
template <Layout, int kTokens, int kStrips>
void WgmmaProduct(WgmmaArgs);
template <Layout, int kTokens, int kStrips>
void PairedWgmmaProduct(WgmmaArgs);

namespace {

template <Layout kLayout, int kTokens = 16>
absl::Status LaunchMma(Queue& queue, const WideArgs& args) {
  if constexpr (kTokens < kMaxRows) {
    if (args.tile_tokens > kTokens) return LaunchMma<kLayout, 2 * kTokens>(queue, args);
  }
  using Plan = WidePlan<kLayout, kTokens>;
  static_assert(Plan::kSharedBytes <= kPortableSharedBytes);
  const dim3 grid(args.token_tiles(), args.row_tiles(), args.planes);
  return queue.Launch(WideProduct<kLayout, kTokens>, {grid, Plan::kThreads, Plan::kSharedBytes},
                      args);
}

// Rows of 16-bit values are swizzled on their way in; packed tiles, as 64-bit words, are not.
template <class T>
absl::Status MapRows(CUtensorMap& map, const T* data, size_t width, size_t stride, size_t height,
                     int box_width, int box_height) {
  constexpr bool kValues = std::is_same_v<T, Bf16>;
  const cuuint64_t sizes[] = {width, height};
  const cuuint64_t stride_bytes = stride * sizeof(T);
  const cuuint32_t box[] = {cuuint32_t(box_width), cuuint32_t(box_height)};
  const cuuint32_t steps[] = {1, 1};
  return GLYD_CUDA_STATUS(cuTensorMapEncodeTiled(
      &map, kValues ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : CU_TENSOR_MAP_DATA_TYPE_UINT64, 2,
      const_cast<T*>(data), sizes, &stride_bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
      kValues ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE,
      CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

absl::Status MapWeights(const MatrixView& matrix, WgmmaArgs& args) {
  const MatrixShape& shape = matrix.shape;
  if (matrix.layout == Layout::kBf16) {
    args.box_width = kTileColumns;
    args.box_height = args.wide.tile_strips * kTileRows;
    return MapRows(args.weights, matrix.plain, shape.padded_columns(), shape.padded_columns(),
                   shape.padded_rows(), args.box_width, args.box_height);
  }
  args.box_width = TileBytes(matrix.layout) / sizeof(uint64_t);
  args.box_height = args.wide.tile_strips;
  const size_t width = size_t(shape.tiles_per_strip()) * args.box_width;
  return MapRows(args.weights, reinterpret_cast<const uint64_t*>(matrix.packed.tiles), width, width,
                 shape.strips(), args.box_width, args.box_height);
}

template <Layout kLayout, int kTokens, int kStrips>
absl::Status LaunchWgmma(Queue& queue, const WideArgs& wide) {
  using Plan = WgmmaPlan<kLayout, kTokens, kStrips>;
  const ProductArgs& product = wide.product;
  WgmmaArgs args{.wide = wide};
  GLYD_RETURN_IF_ERROR(MapWeights(product.matrix, args));
  GLYD_RETURN_IF_ERROR(MapRows<Bf16>(args.input, product.input.data,
                                     product.matrix.shape.padded_columns(), product.input.stride,
                                     product.tokens, kTileColumns, kTokens / Plan::kCluster));
  const int room = queue.capabilities().multiprocessors / Plan::kCluster;
  const int blocks = std::min(CountJobs<Plan::kCluster>(wide), room) * Plan::kCluster;
  const LaunchShape shape{dim3(blocks), Plan::kThreads, Plan::kSharedBytes};
  if constexpr (Plan::kCluster == 1) {
    return queue.Launch(WgmmaProduct<kLayout, kTokens, kStrips>, shape, args);
  } else {
    return queue.Launch(PairedWgmmaProduct<kLayout, kTokens, kStrips>, shape, args);
  }
}

absl::Status LaunchWide(Queue& queue, const WideArgs& args) {
  return WithLayout(args.product.matrix.layout, [&]<Layout kLayout> {
    if (!queue.capabilities().wgmma) return LaunchMma<kLayout>(queue, args);
    if (args.tile_tokens == 16) return LaunchWgmma<kLayout, 16, kTallStrips>(queue, args);
    if (args.tile_tokens == 32) return LaunchWgmma<kLayout, 32, kTallStrips>(queue, args);
    if (args.tile_tokens == 64) return LaunchWgmma<kLayout, 64, kTallStrips>(queue, args);
    if (args.tile_strips == kTallStrips) return LaunchWgmma<kLayout, 128, kTallStrips>(queue, args);
    if (args.tile_tokens == 128) return LaunchWgmma<kLayout, 128, kWideStrips>(queue, args);
    return LaunchWgmma<kLayout, 256, kWideStrips>(queue, args);
  });
}

// A rough time in nanoseconds, fitted to an H100. Only the order of the candidates matters: it
// weighs multiprocessors left idle against the cost of adding planes up.
int64_t EstimateTime(const WideArgs& args, const Capabilities& can) {
  const MatrixShape& shape = args.product.matrix.shape;
  const int jobs = args.token_tiles() * args.row_tiles() * args.planes;
  const int64_t per_tile = args.tile_strips * (36 + args.tile_tokens * 9 / 32);
  const int64_t per_job = (CeilDiv(shape.tiles_per_strip(), args.planes) + 4) * per_tile;
  const int64_t sums = int64_t{args.planes} * args.product.tokens * shape.rows;
  return CeilDiv(jobs, can.multiprocessors) * per_job + (args.planes > 1 ? 3000 + sums / 500 : 0);
}

WideArgs ChooseWide(const ProductArgs& args, const Capabilities& can) {
  struct Tile {
    int tokens, strips;
  };
  constexpr Tile kPromptTiles[] = {{128, kWideStrips}, {128, kTallStrips}, {256, kWideStrips}};
  const auto whole = static_cast<int>(std::bit_ceil(static_cast<unsigned>(args.tokens)));
  const Tile step_tile{std::clamp(whole, 16, kMaxRows), can.wgmma ? kTallStrips : kWideStrips};
  const auto tiles = can.wgmma && args.tokens > kMaxRows ? absl::MakeConstSpan(kPromptTiles)
                                                         : absl::MakeConstSpan(&step_tile, 1);

  const size_t plane = size_t(args.tokens) * args.matrix.shape.padded_rows();
  WideArgs best{args, tiles[0].tokens, tiles[0].strips, 1};
  for (const Tile& tile : tiles) {
    for (int planes = 1; planes <= kSegments; planes *= 2) {
      if (planes > 1 && planes * plane > ProductScratch::kMostSums) break;
      const WideArgs candidate{args, tile.tokens, tile.strips, planes};
      if (EstimateTime(candidate, can) < EstimateTime(best, can)) best = candidate;
    }
  }
  return best;
}

}  // namespace

absl::Status Multiply(Queue& queue, const ProductArgs& args, const ProductScratch& scratch) {
  if (args.tokens <= kMaxNarrowTokens) return MultiplyNarrow(queue, args);

  WideArgs wide = ChooseWide(args, queue.capabilities());
  if (wide.planes == 1) {
    if (args.epilogue.norm.squares.data != nullptr) {
      GLYD_RETURN_IF_ERROR(
          ComputeNormScales(queue, {args.epilogue.norm, args.tokens, scratch.scales}));
      wide.scales = scratch.scales;
    }
    return LaunchWide(queue, wide);
  }
  const int rows = args.matrix.shape.padded_rows();
  const TokenRows<float> sums{scratch.sums, rows};
  wide.product.epilogue = {.rows = rows, .values = sums};
  GLYD_RETURN_IF_ERROR(LaunchWide(queue, wide));
  return FinishSums(queue, {sums, wide.planes, args.tokens, 0, rows, args.epilogue});
}

}  // namespace glyd::cuda
