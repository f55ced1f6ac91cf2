// Launches the product for a few tokens.
#include "kernels/cuda/products/narrow_kernels.h"
#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

template <Layout>
void NarrowProduct(NarrowArgs);

absl::Status MultiplyNarrow(Queue& queue, const ProductArgs& product) {
  return WithLayout(product.matrix.layout, [&]<Layout kLayout> {
    using Plan = NarrowPlan<kLayout>;
    static_assert(Plan{kMaxNarrowTokens, 1}.bytes() <= kLeastStepSharedBytes);
    const Capabilities& can = queue.capabilities();
    Plan plan{product.tokens, Plan::kMostStages};
    while (plan.bytes() > can.step_shared_bytes) --plan.stages;
    const NarrowArgs args{
        product, {product.matrix.shape, can.multiprocessors}, plan.stages, can.dependent_launch};
    // It asks for all of its half, so that no multiprocessor ends up with more than its one block.
    return queue.Launch(NarrowProduct<kLayout>,
                        {dim3(can.multiprocessors), kNarrowWarps * kLanes, can.step_shared_bytes},
                        args);
  });
}

}  // namespace glyd::cuda
