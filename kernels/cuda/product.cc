// Chooses a kernel and its shape, from the matrix's shape, the tokens and the device alone.
#include "kernels/cuda/product.h"

#include <algorithm>
#include <bit>

#include "kernels/cuda/product_kernels.h"
#include "kernels/support/batch.h"

namespace glyd::cuda {
namespace {

int ChooseTileTokens(int tokens, const Capabilities& can) {
  const auto whole = static_cast<int>(std::bit_ceil(static_cast<unsigned>(tokens)));
  return std::clamp(whole, 16, can.wgmma ? 256 : kMaxRows);
}

// Splits the columns until most multiprocessors have a block.
int ChoosePlanes(const WideArgs& args, const Capabilities& can) {
  const MatrixShape& shape = args.product.matrix.shape;
  const size_t plane = size_t(args.product.tokens) * shape.padded_rows();
  const int blocks = args.token_tiles() * args.row_tiles();
  int planes = 1;
  while (planes < kSegments && blocks * planes * 100 < can.multiprocessors * 70 &&
         2 * planes <= shape.tiles_per_strip() && 2 * planes * plane <= ProductScratch::kSums) {
    planes *= 2;
  }
  return planes;
}

}  // namespace

absl::Status Multiply(Queue& queue, const ProductArgs& args, const ProductScratch& scratch) {
  if (args.tokens <= kMaxNarrowTokens) return MultiplyNarrow(queue, args);

  const Capabilities& can = queue.capabilities();
  const auto multiply = can.wgmma ? MultiplyWideWithWgmma : MultiplyWide;
  WideArgs wide{.product = args, .tile_tokens = ChooseTileTokens(args.tokens, can)};
  wide.planes = ChoosePlanes(wide, can);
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
