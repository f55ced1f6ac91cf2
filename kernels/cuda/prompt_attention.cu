// Causal attention for a prompt, in memory linear in its length: a block keeps a tile of one head's
// queries, and walks the cache a page at a time with a running softmax.
#include "kernels/cuda/heads.cuh"

namespace glyd::cuda {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kLanes;

template <int kSize>
struct Plan {
  // Two stacks of 16 queries a warp halve the reads of shared memory, where registers allow.
  static constexpr int kStacks = kSize <= 128 ? 2 : 1;
  static constexpr int kQueries = kWarps * kStacks * 16;
  static constexpr int kRowBytes = kSize * sizeof(Bf16);
  static constexpr int kBytes = (kQueries + 2 * kPagePositions) * kRowBytes;
  static_assert(kBytes <= kPortableSharedBytes);
};

template <int kSize>
__global__ void __launch_bounds__(256) PreparePrompt(const __grid_constant__ AttentionArgs args) {
  const HeadShape& shape = args.shape;
  const int token = blockIdx.x;
  const Row row = args.rows[token];
  Bf16* page = args.page_tables[row.slot][row.position / kPagePositions];
  TakeTurn();
#pragma unroll 2
  for (int head = Warp(); head < shape.heads + 2 * shape.kv_heads; head += 8) {
    Bf16* query = args.queries + (size_t(token) * shape.heads + head) * shape.stride();
    PrepareHead<kSize>(args, token, head,
                       head < shape.heads ? query : page + CacheOffset(args, head, row.position));
  }
}

// Rows from `present` on, and dimensions from `width` on, become zeros.
template <int kSize, int kRows>
__device__ void CopyRowsAsync(uint8_t* to, const Bf16* from, int stride, int width, int present) {
  constexpr int kPieces = kSize / 8;
  const int piece = threadIdx.x % kPieces;
#pragma unroll
  for (int first = 0; first < kRows; first += kThreads / kPieces) {
    const int row = first + threadIdx.x / kPieces;
    const bool wanted = row < present && piece * 8 < width;
    CopyOrZeroAsync(to + Swizzled<kSize * 2>(row, piece), from + (row * stride + piece * 8),
                    wanted);
  }
  CommitCopies();
}

// Sixteen queries' running softmax. Lane 4g + q has queries g and g + 8.
template <int kSize>
struct Stack {
  float sums[kSize / 8][4] = {};
  float highest[2] = {-INFINITY, -INFINITY};
  float weight[2] = {};

  // Turns a page's scores into weights.
  __device__ void Weigh(float (&scores)[kPagePositions / 8][4], float multiplier) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float top = highest[half];
#pragma unroll
      for (auto& score : scores) top = fmaxf(top, fmaxf(score[2 * half], score[2 * half + 1]));
      top = ReduceLanes<1, 4>(top, Greater{});
      // A window can hide a whole page from a query that has seen nothing yet.
      const float shift = top == -INFINITY ? 0.0f : -top * multiplier;
      const float fade = Exp2(fmaf(highest[half], multiplier, shift));
      highest[half] = top;
      weight[half] *= fade;
#pragma unroll
      for (auto& sum : sums) sum[2 * half] *= fade, sum[2 * half + 1] *= fade;
#pragma unroll
      for (int i = 0; i < kPagePositions / 4; ++i) {
        float& score = scores[i / 2][2 * half + i % 2];
        score = Exp2(fmaf(score, multiplier, shift));
        weight[half] += score;
      }
    }
  }

  __device__ void Store(const AttentionArgs& args, int first_token, int head) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float scale = 1 / ReduceLanes<1, 4>(weight[half], Plus{});
      const int token = first_token + Lane() / 4 + 8 * half;
#pragma unroll
      for (int i = 0; i < kSize / 8; ++i) {
        const int dimension = 8 * i + Lane() % 4 * 2;
        if (token >= args.tokens || dimension >= args.shape.size) continue;
        *reinterpret_cast<uint32_t*>(args.out[token] + head * args.shape.size + dimension) =
            ToBf16Pair(sums[i][2 * half] * scale, sums[i][2 * half + 1] * scale);
      }
    }
  }
};

__device__ void HideUnseen(const AttentionArgs& args, float (&scores)[kPagePositions / 8][4],
                           int first_query, int first_key) {
#pragma unroll
  for (int i = 0; i < kPagePositions / 2; ++i) {
    const int query = first_query + Lane() / 4 + i % 4 / 2 * 8;
    const int key = first_key + i / 4 * 8 + Lane() % 4 * 2 + i % 2;
    if (key > query || key < FirstSeen(args, query)) scores[i / 4][i % 4] = -INFINITY;
  }
}

template <int kSize>
__global__ void __launch_bounds__(kThreads)
    PromptAttention(const __grid_constant__ AttentionArgs args) {
  using P = Plan<kSize>;
  extern __shared__ __align__(128) uint8_t queries[];
  uint8_t* keys = queries + P::kQueries * P::kRowBytes;
  uint8_t* values = keys + kPagePositions * P::kRowBytes;
  const auto at = [](int row, int piece) { return Swizzled<P::kRowBytes>(row, piece); };

  // The longest jobs go first.
  const HeadShape& shape = args.shape;
  const int head = blockIdx.x;
  const int first_token = (gridDim.y - 1 - blockIdx.y) * P::kQueries;
  const int tokens = min(args.tokens - first_token, P::kQueries);
  const Row first = args.rows[first_token];
  const int last_position = first.position + tokens - 1;
  const int own_row = Warp() * P::kStacks * 16;
  Bf16* const* pages = args.page_tables[first.slot];
  const auto fetch = [&](uint8_t* to, const Bf16* page, int start, size_t offset) {
    CopyRowsAsync<kSize, kPagePositions>(to,
                                         page + KeyOffset(args, head / shape.group(), 0) + offset,
                                         shape.stride(), shape.stride(), last_position - start + 1);
  };

  int start = FirstSeen(args, first.position) / kPagePositions * kPagePositions;
  const Bf16* page = pages[start / kPagePositions];
  TakeTurn();
  CopyRowsAsync<kSize, P::kQueries>(
      queries, args.queries + (size_t(first_token) * shape.heads + head) * shape.stride(),
      shape.heads * shape.stride(), shape.stride(), tokens);
  fetch(keys, page, start, 0);

  Stack<kSize> stacks[P::kStacks];
  for (; start <= last_position; start += kPagePositions) {
    const int next = start + kPagePositions;
    const Bf16* next_page = next <= last_position ? pages[next / kPagePositions] : nullptr;
    AwaitCopies<0>();
    __syncthreads();
    fetch(values, page, start, shape.values_offset());

    float scores[P::kStacks][kPagePositions / 8][4] = {};
#pragma unroll
    for (int step = 0; step < kSize / 16; ++step) {
      uint32_t query[P::kStacks][4];
#pragma unroll
      for (int s = 0; s < P::kStacks; ++s) {
        LoadMatrices(query[s],
                     queries + at(own_row + 16 * s + Lane() % 16, 2 * step + Lane() / 16));
      }
#pragma unroll
      for (int i = 0; i < kPagePositions / 8; i += 2) {
        uint32_t key[4];
        LoadMatrices(key, keys + at(8 * (i + Lane() / 16) + Lane() % 8, 2 * step + Lane() / 8 % 2));
#pragma unroll
        for (int s = 0; s < P::kStacks; ++s) {
          Mma(scores[s][i], query[s], key[0], key[1]);
          Mma(scores[s][i + 1], query[s], key[2], key[3]);
        }
      }
    }
    AwaitCopies<0>();
    __syncthreads();
    if (next_page != nullptr) fetch(keys, next_page, next, 0);
    page = next_page;

    const bool all_seen = next <= first.position + 1 && start >= FirstSeen(args, last_position);
#pragma unroll
    for (int s = 0; s < P::kStacks; ++s) {
      if (!all_seen) HideUnseen(args, scores[s], first.position + own_row + 16 * s, start);
      stacks[s].Weigh(scores[s], args.multiplier * kLog2E);
    }
#pragma unroll
    for (int step = 0; step < kPagePositions / 16; ++step) {
      uint32_t weights[P::kStacks][4];
#pragma unroll
      for (int i = 0; i < P::kStacks * 4; ++i) {
        const float* pair = &scores[i / 4][2 * step + i % 4 / 2][i % 2 * 2];
        weights[i / 4][i % 4] = ToBf16Pair(pair[0], pair[1]);
      }
#pragma unroll
      for (int i = 0; i < kSize / 8; i += 2) {
        uint32_t value[4];
        LoadMatricesTransposed(value, values + at(16 * step + Lane() % 16, i + Lane() / 16));
#pragma unroll
        for (int s = 0; s < P::kStacks; ++s) {
          Mma(stacks[s].sums[i], weights[s], value[0], value[1]);
          Mma(stacks[s].sums[i + 1], weights[s], value[2], value[3]);
        }
      }
    }
  }
#pragma unroll
  for (int s = 0; s < P::kStacks; ++s) stacks[s].Store(args, first_token + own_row + 16 * s, head);
}

}  // namespace

absl::Status AttendInPrompt(Queue& queue, const AttentionArgs& args) {
  return WithHeadSize(args.shape, [&]<int kSize> {
    using P = Plan<kSize>;
    GLYD_RETURN_IF_ERROR(queue.Launch(PreparePrompt<kSize>, {dim3(args.tokens), 256}, args));
    const dim3 grid(args.shape.heads, CeilDiv(args.tokens, P::kQueries));
    return queue.Launch(PromptAttention<kSize>, {grid, kThreads, P::kBytes}, args);
  });
}

}  // namespace glyd::cuda
