// Which queries a block or a warp works on, and which positions they see.
#pragma once

#include "kernels/cuda/attention/heads.cuh"

namespace glyd::cuda {

// The first position that `position` attends to.
__device__ inline int FirstSeen(const AttentionArgs& args, int position) {
  return args.window > 0 ? max(position - args.window + 1, 0) : 0;
}

// The last one, in a run that ends at `run_last`.
__device__ inline int LastSeen(const AttentionArgs& args, int position, int run_last) {
  return min(position + args.ahead, run_last);
}

// Whether a step's query sees the key that is `distance` positions before its own.
__device__ inline bool Sees(const AttentionArgs& args, int distance) {
  return static_cast<unsigned>(distance) < (args.window > 0 ? args.window : 1U << 31);
}

// A run's queries that share a key/value head are numbered by token, and then by head. These are
// `count` of them from `first` on. They read each key and value once between them.
struct Queries {
  __device__ Queries Part(int skipped, int most) const {
    return {shape, run, kv_head, first + skipped, min(count - skipped, most)};
  }

  // Any past the last query stand for that one.
  __device__ int Position(int i) const { return run.position + Offset(i); }
  __device__ Head HeadOf(int i) const {
    return {run.first_token + Offset(i),
            (kv_head - Offset(i)) * shape.group + first + min(i, count - 1)};
  }
  __device__ int last_position() const { return Position(count - 1); }
  __device__ int run_last() const { return run.position + run.tokens - 1; }

  // The query's number over the group, which is exact while their product is below 2^30.
  __device__ int Offset(int i) const {
    return __umulhi(2 * (first + min(i, count - 1)) + 1, shape.group_reciprocal);
  }

  const HeadShape& shape;
  TokenRun run;
  int kv_head;
  int first;
  int count;
};

__device__ inline Queries QueriesOf(const AttentionArgs& args, const TokenRun& run, int kv_head) {
  return {args.shape, run, kv_head, 0, run.tokens * args.shape.group};
}

// The start of the first page that any of them sees.
__device__ inline int FirstPageSeen(const AttentionArgs& args, const Queries& queries) {
  return FirstSeen(args, queries.Position(0)) / kPagePositions * kPagePositions;
}

// The last position that any of them sees.
__device__ inline int LastSeen(const AttentionArgs& args, const Queries& queries) {
  return LastSeen(args, queries.last_position(), queries.run_last());
}

// A prompt block's queries. A run's last tiles take longest, so they come first.
template <int kSize>
__device__ inline Queries OwnTile(const PromptArgs& args) {
  const int tile = blockIdx.y - args.early_tiles + (blockIdx.y < args.early_tiles ? gridDim.y : 0);
  int run = 0;
  while (args.first_tiles[run + 1] <= tile) ++run;
  return QueriesOf(args.attention, args.runs[run], blockIdx.x / kSlices<kSize>)
      .Part((args.first_tiles[run + 1] - 1 - tile) * args.tile_queries, args.tile_queries);
}

// The first dimension of a prompt block's slice.
template <int kSize>
__device__ inline int OwnSlice() {
  return blockIdx.x % kSlices<kSize> * kSliceSize<kSize>;
}

// AddToCache lets the next kernel start only once the queries are there. Without it, that kernel
// has to wait for them.
template <int kSize>
__device__ inline void AwaitQueries(const AttentionArgs& args) {
  if (kHasEveryForm<kSize> && args.stored) AwaitEarlierKernels();
}

}  // namespace glyd::cuda
