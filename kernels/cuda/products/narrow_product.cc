// Launches the product for a few tokens.
#include "kernels/cuda/products/narrow_kernels.h"
#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

template <Layout, int kStages>
void NarrowProduct(NarrowArgs);

namespace {

// Memory is idle from a kernel's last loads until the next one's first, so a warp that has finished
// asks for a few of the tiles that come next. More would keep the kernel from ending.
TileRange TilesToPrefetch(const MatrixView& upcoming, const Capabilities& can, int ring_tiles) {
  const int first = can.dependent_launch ? ring_tiles : 0;
  const bool any_left = upcoming.shape.tiles() > size_t(can.multiprocessors) * kNarrowWarps * first;
  if (upcoming.packed.tiles == nullptr || !any_left) return {};
  return {first, first + (can.dependent_launch ? 2 : 4)};
}

// With the longest ring that fits.
template <Layout kLayout, int kStages = kMostNarrowStages>
absl::Status LaunchNarrow(Queue& queue, const ProductArgs& product) {
  using Plan = NarrowPlan<kLayout>;
  static_assert(Plan{kMaxNarrowTokens, 1}.bytes() <= kLeastStepSharedBytes);
  const Capabilities& can = queue.capabilities();
  if constexpr (kStages > 1) {
    if (Plan{product.tokens, kStages}.bytes() > can.step_shared_bytes) {
      return LaunchNarrow<kLayout, kStages - 1>(queue, product);
    }
  }
  const NarrowArgs args{
      .product = product,
      .deal = {product.matrix.shape, can.multiprocessors},
      .upcoming_deal = {product.upcoming.shape, can.multiprocessors},
      .starts_early = can.dependent_launch,
      .prefetched = TilesToPrefetch(product.upcoming, can, kStages * Plan::kStageTiles)};
  // It asks for all of its half, so that no multiprocessor ends up with more than its one block.
  return queue.Launch(NarrowProduct<kLayout, kStages>,
                      {dim3(can.multiprocessors), kNarrowWarps * kLanes, can.step_shared_bytes},
                      args);
}

bool SharesMultiprocessors(int tokens, const Capabilities& can) {
  return can.dependent_launch && tokens <= kMaxNarrowTokens;
}

}  // namespace

LaunchShape BetweenProducts(LaunchShape shape, int tokens, const Capabilities& can) {
  if (!SharesMultiprocessors(tokens, can)) return shape;
  constexpr int kForStaticArrays = 1024;
  return {dim3(std::max<int>(shape.grid.x, can.multiprocessors)), shape.threads,
          can.step_shared_bytes - kForStaticArrays};
}

LaunchShape LoopBetweenProducts(LaunchShape shape, int tokens, const Capabilities& can) {
  if (!SharesMultiprocessors(tokens, can)) return shape;
  return {dim3(can.multiprocessors), shape.threads, can.step_shared_bytes};
}

absl::Status MultiplyNarrow(Queue& queue, const ProductArgs& args) {
  return WithLayout(args.matrix.layout,
                    [&]<Layout kLayout> { return LaunchNarrow<kLayout>(queue, args); });
}

}  // namespace glyd::cuda
