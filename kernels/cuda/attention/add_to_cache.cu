// Prepares the tokens' keys and values, and stores them in their pages.
#include "kernels/cuda/attention/heads.cuh"

namespace glyd::cuda {

// The next kernel starts only once the q/k/v product has ended. So it may prepare its queries
// before it waits for this one.
template <int kSize>
__global__ void __launch_bounds__(kAddThreads, kSize <= 128 ? 6 : 3)
    AddToCache(const __grid_constant__ AttentionArgs args) {
  const HeadShape& shape = args.shape;
  if (blockIdx.x == 0) PrefetchNorms(args);
  const unsigned batches = CeilDiv(shape.kv_heads, kAddBatch);  // of a token's keys
  const unsigned batch = (blockIdx.x * kAddThreads + threadIdx.x) / kHeadLanes<kSize>;
  const int token = min(batch / 2 / batches, args.tokens - 1);
  const int first_head = batch / 2 % batches * kAddBatch;
  const Row row = args.rows[token];
  const bool wanted = batch / 2 / batches < args.tokens && row.slot != kNoSlot;
  Bf16* page = wanted ? args.page_tables[row.slot][row.position / kPagePositions] : nullptr;
  const auto head_of = [&](int h) {
    const int half = batch % 2;
    return Head{token,
                shape.heads + half * shape.kv_heads + min(first_head + h, shape.kv_heads - 1)};
  };
  AwaitEarlierKernels();
  LetNextKernelStart();
  PrepareHeads<kSize, kAddBatch>(args, head_of, [&](int h, int dimension, auto bits) {
    if (!wanted || dimension >= shape.stride()) return;
    StoreBits(page + CacheOffset(args, head_of(h).index) +
                  row.position % kPagePositions * shape.stride() + dimension,
              bits);
  });
}

template struct Instances<AddToCache<64>, AddToCache<128>, AddToCache<256>, AddToCache<512>>;

}  // namespace glyd::cuda
