// Chooses a kernel and its shape, from the matrix's shape, the tokens and the device alone.
#include "kernels/cuda/products/product.h"

#include <algorithm>
#include <bit>

#include "kernels/base/batch.h"
#include "kernels/cuda/products/product_kernels.h"

namespace glyd::cuda {
namespace {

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
      if (planes > 1 && planes * plane > ProductScratch::kSums) break;
      const WideArgs candidate{args, tile.tokens, tile.strips, planes};
      if (EstimateTime(candidate, can) < EstimateTime(best, can)) best = candidate;
    }
  }
  return best;
}

}  // namespace

absl::Status Multiply(Queue& queue, const ProductArgs& args, const ProductScratch& scratch) {
  if (args.tokens <= kMaxNarrowTokens) return MultiplyNarrow(queue, args);

  const Capabilities& can = queue.capabilities();
  const auto multiply = can.wgmma ? MultiplyWideWithWgmma : MultiplyWide;
  WideArgs wide = ChooseWide(args, can);
  if (wide.planes == 1) {
    if (args.epilogue.norm.squares.data != nullptr) {
      GLYD_RETURN_IF_ERROR(
          ComputeNormScales(queue, {args.epilogue.norm, args.tokens, scratch.scales}));
      wide.scales = scratch.scales;
    }
    return multiply(queue, wide);
  }
  const int rows = args.matrix.shape.padded_rows();
  const TokenRows<float> sums{scratch.sums, rows};
  wide.product.epilogue = {.rows = rows, .values = sums};
  GLYD_RETURN_IF_ERROR(multiply(queue, wide));
  return FinishSums(queue, {sums, wide.planes, args.tokens, 0, rows, args.epilogue});
}

}  // namespace glyd::cuda
