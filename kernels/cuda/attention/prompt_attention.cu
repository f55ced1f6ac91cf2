// Causal attention for a prompt, in memory linear in its length: a block keeps a tile of one head's
// queries, and walks the cache a page at a time with a running softmax.
#include "kernels/cuda/attention/heads.cuh"
#include "kernels/cuda/attention/page_products.cuh"

namespace glyd::cuda {
namespace {

// Rows from `present` on, and dimensions from `width` on, become zeros.
template <class Pages, int kRows>
__device__ void CopyRowsAsync(uint8_t* to, const Bf16* from, int stride, int width, int present) {
  constexpr int kPieces = Pages::kSize / 8;
  const int piece = threadIdx.x % kPieces;
#pragma unroll
  for (int first = 0; first < kRows; first += Pages::kWarps * kLanes / kPieces) {
    const int row = first + threadIdx.x / kPieces;
    CopyOrZeroAsync(to + InPanels<kRows>(row, piece), from + (row * stride + piece * 8),
                    row < present && piece * 8 < width);
  }
  CommitCopies();
}

// The running softmax of a stack of queries.
struct Softmax {
  float highest[2] = {-INFINITY, -INFINITY};
  float weight[2] = {};

  // Turns a page's scores into weights, and fades the sums so far to match.
  template <int kPanels>
  __device__ void Weigh(Fragment& scores, float multiplier, Fragment (&sums)[kPanels]) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto own = [&](int i) { return i / 2 * 4 + 2 * half + i % 2; };
      float top = highest[half];
#pragma unroll
      for (int i = 0; i < 16; ++i) top = fmaxf(top, scores[own(i)]);
      top = ReduceLanes<1, 4>(top, Greater{});
      // A window can hide a whole page from a query that has seen nothing yet.
      const float shift = top == -INFINITY ? 0.0f : -top * multiplier;
      const float fade = Exp2(fmaf(highest[half], multiplier, shift));
      highest[half] = top;
      weight[half] *= fade;
#pragma unroll
      for (int i = 0; i < 16 * kPanels; ++i) sums[i / 16][own(i % 16)] *= fade;
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        weight[half] += scores[own(i)] = Exp2(fmaf(scores[own(i)], multiplier, shift));
      }
    }
  }

  template <int kPanels>
  __device__ void Store(const AttentionArgs& args, int first_token, int head,
                        const Fragment (&sums)[kPanels]) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float scale = 1 / ReduceLanes<1, 4>(weight[half], Plus{});
      const int token = first_token + Lane() / 4 + 8 * half;
#pragma unroll
      for (int i = 0; i < 8 * kPanels; ++i) {
        const int dimension = 8 * i + Lane() % 4 * 2;
        if (token >= args.tokens || dimension >= args.shape.size) continue;
        const float* pair = &sums[i / 8][i % 8 * 4 + 2 * half];
        *reinterpret_cast<uint32_t*>(args.out[token] + head * args.shape.size + dimension) =
            ToBf16Pair(pair[0] * scale, pair[1] * scale);
      }
    }
  }
};

__device__ void HideUnseen(const AttentionArgs& args, Fragment& scores, int first_query,
                           int first_key) {
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    const int query = first_query + Lane() / 4 + i % 4 / 2 * 8;
    const int key = first_key + i / 4 * 8 + Lane() % 4 * 2 + i % 2;
    if (key > query || key < FirstSeen(args, query)) scores[i] = -INFINITY;
  }
}

template <class Pages>
__device__ void AttendToPages(const AttentionArgs& args) {
  extern __shared__ __align__(1024) uint8_t queries[];
  uint8_t* keys = queries + offsetof(typename Pages::Shared, keys);
  uint8_t* values = queries + offsetof(typename Pages::Shared, values);

  // The longest jobs go first.
  const HeadShape& shape = args.shape;
  const int head = blockIdx.x;
  const int first_token = (gridDim.y - 1 - blockIdx.y) * Pages::kQueries;
  const int tokens = min(args.tokens - first_token, Pages::kQueries);
  const Row first = args.rows[first_token];
  const int last_position = first.position + tokens - 1;
  const int warp = Warp();
  const auto first_of = [&](int stack) { return (warp * Pages::kStacks + stack) * 16; };
  Bf16* const* pages = args.page_tables[first.slot];
  const auto fetch = [&](uint8_t* to, const Bf16* page, int start, size_t offset) {
    CopyRowsAsync<Pages, kPagePositions>(to,
                                         page + KeyOffset(args, head / shape.group(), 0) + offset,
                                         shape.stride(), shape.stride(), last_position - start + 1);
  };
  const auto await_fetch = [] {
    AwaitCopies<0>();
    Pages::Publish();
    __syncthreads();
  };

  int start = FirstSeen(args, first.position) / kPagePositions * kPagePositions;
  const Bf16* page = pages[start / kPagePositions];
  TakeTurn();
  CopyRowsAsync<Pages, Pages::kQueries>(
      queries, args.queries + (size_t(first_token) * shape.heads + head) * shape.stride(),
      shape.heads * shape.stride(), shape.stride(), tokens);
  fetch(keys, page, start, 0);

  Softmax softmax[Pages::kStacks];
  Fragment sums[Pages::kStacks][Pages::kSize / kPanelWidth] = {};
  for (; start <= last_position; start += kPagePositions) {
    const int next = start + kPagePositions;
    const Bf16* next_page = next <= last_position ? pages[next / kPagePositions] : nullptr;
    await_fetch();
    fetch(values, page, start, shape.values_offset());
    Fragment scores[Pages::kStacks] = {};
    Pages::Score(queries, warp, keys, scores);
    await_fetch();
    if (next_page != nullptr) fetch(keys, next_page, next, 0);
    page = next_page;

    const bool all_seen = next <= first.position + 1 && start >= FirstSeen(args, last_position);
#pragma unroll
    for (int s = 0; s < Pages::kStacks; ++s) {
      if (!all_seen) HideUnseen(args, scores[s], first.position + first_of(s), start);
      softmax[s].Weigh(scores[s], args.multiplier * kLog2E, sums[s]);
    }
    Pages::Gather(scores, values, sums);
  }
#pragma unroll
  for (int s = 0; s < Pages::kStacks; ++s)
    softmax[s].Store(args, first_token + first_of(s), head, sums[s]);
}

}  // namespace

template <int kSize>
__global__ void __launch_bounds__(kPrepareWarps* kLanes)
    PreparePrompt(const __grid_constant__ AttentionArgs args) {
  const HeadShape& shape = args.shape;
  const int token = blockIdx.x;
  const Row row = args.rows[token];
  Bf16* page = args.page_tables[row.slot][row.position / kPagePositions];
  TakeTurn();
#pragma unroll 2
  for (int head = Warp(); head < shape.heads + 2 * shape.kv_heads; head += kPrepareWarps) {
    Bf16* query = args.queries + (size_t(token) * shape.heads + head) * shape.stride();
    PrepareHead<kSize>(args, token, head,
                       head < shape.heads ? query : page + CacheOffset(args, head, row.position));
  }
}

template <int kSize>
__global__ void __launch_bounds__(MmaPages<kSize>::kWarps* kLanes)
    PromptAttention(const __grid_constant__ AttentionArgs args) {
  AttendToPages<MmaPages<kSize>>(args);
}

template <int kSize>
__global__ void __launch_bounds__(WgmmaPages<kSize>::kWarps* kLanes, 2)
    WgmmaPromptAttention([[maybe_unused]] const __grid_constant__ AttentionArgs args) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  AttendToPages<WgmmaPages<kSize>>(args);
#endif
}

template struct Instances<PreparePrompt<64>, PreparePrompt<128>, PreparePrompt<256>,
                          PromptAttention<64>, PromptAttention<128>, PromptAttention<256>,
                          WgmmaPromptAttention<64>, WgmmaPromptAttention<128>>;

}  // namespace glyd::cuda
