#include "kernels/cuda/products/mma_product.cuh"

namespace glyd::cuda {

template <Layout kLayout>
__global__ void __launch_bounds__(kWideThreads) MmaProduct(const __grid_constant__ WideArgs args) {
  auto core = [](float* sums, const uint32_t(&a)[4], uint32_t b0, uint32_t b1) {
    Mma(sums, a, b0, b1);
  };
  RunMmaBlock<kLayout>(args, core);
}

template struct Instances<MmaProduct<Layout::kBf16>, MmaProduct<Layout::kTwelveBit>,
                          MmaProduct<Layout::kSmallest>>;

}  // namespace glyd::cuda
