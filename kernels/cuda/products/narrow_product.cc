// Launches the product for a few tokens.
#include "kernels/cuda/products/narrow_kernels.h"
#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

template <Layout, int kDepth>
void NarrowProduct(ProductArgs);

namespace {

// With the deepest ring that fits.
template <Layout kLayout, int kDepth = 4>
absl::Status LaunchNarrow(Queue& queue, const ProductArgs& args) {
  static_assert(NarrowPlan<kLayout, 2>{kMaxNarrowTokens}.bytes() <= kPortableSharedBytes);
  const Capabilities& can = queue.capabilities();
  if constexpr (kDepth > 2) {
    if (NarrowPlan<kLayout, kDepth>{args.tokens}.bytes() > can.step_shared_bytes) {
      return LaunchNarrow<kLayout, kDepth - 1>(queue, args);
    }
  }
  // It asks for all of its half, so that no multiprocessor ends up with more than its one block.
  constexpr int kThreads = NarrowCrew<kLayout>::kWarps * kLanes;
  return queue.Launch(NarrowProduct<kLayout, kDepth>,
                      {dim3(can.multiprocessors), kThreads, can.step_shared_bytes}, args);
}

}  // namespace

absl::Status MultiplyNarrow(Queue& queue, const ProductArgs& args) {
  return WithLayout(args.matrix.layout,
                    [&]<Layout kLayout> { return LaunchNarrow<kLayout>(queue, args); });
}

}  // namespace glyd::cuda
