// Attention for tiles of many queries with mma.sync: a prompt's, and those of a step's draft
// tokens. Each warp has a stack of the queries, and the block walks the cache a page at a time.
// Both kernels follow AddToCache.
#include "kernels/cuda/attention/jobs.cuh"
#include "kernels/cuda/attention/stack.cuh"

namespace glyd::cuda {
namespace {

template <int kSize>
class MmaTile {
  using Plan = MmaTilePlan<kSize>;
  static constexpr bool kKeepsOperands = kSize <= 128;  // in registers

 public:
  // It will take the pages from `first` up to position `last`.
  __device__ MmaTile(const AttentionArgs& args, typename Plan::Shared& shared, const Queries& tile,
                     int first, int last)
      : args_(args),
        shared_(shared),
        last_(last),
        keys_(CacheOffset(args, args.shape.heads + tile.kv_head)),
        pages_(args.page_tables[tile.run.slot]),
        page_(pages_[first / kPagePositions]),
        queries(tile.Part(Warp() * kStackQueries, kStackQueries)),
        stack(args, queries, shared.stacks[Warp()]) {
    if constexpr (kKeepsOperands) {
#pragma unroll
      for (int step = 0; step < kSize / 16; ++step) stack.LoadOperand(step, operands_[step]);
    }
    AwaitEarlierKernels();
    Fetch(shared.keys, page_, first);
  }

  // From `start` to its split's end, where it leaves `start`. The values arrive while the keys are
  // scored, and the next keys while the values are added.
  __device__ void AttendToSplit(int& start) {
    stack.BeginSplit();
    const int first = start;
    do {
      const int next = start + kPagePositions;
      const Bf16* next_page = next <= last_ ? pages_[next / kPagePositions] : nullptr;
      AwaitFetch();
      Fetch(shared_.values, page_ + args_.shape.values_offset(), start);
      Scores scores = {};
      if (queries.count > 0) Score(scores);
      AwaitFetch();
      if (next <= last_) Fetch(shared_.keys, next_page, next);
      if (queries.count > 0) {
        WeightOperands weights;
        stack.WeighPage(args_, start, start == first, scores, weights);
        AddValues(weights, shared_.values, 0, stack.sums);
      }
      page_ = next_page, start = next;
    } while (start <= last_ && start % kSplitPositions != 0);
  }

 private:
  __device__ void Fetch(uint8_t* to, const Bf16* page, int start) const {
    FetchPage<kSize, Plan::kThreads>(to, page + keys_, args_.shape.stride(), last_ + 1 - start);
    CommitCopies();
  }

  __device__ static void AwaitFetch() {
    AwaitCopies<0>();
    __syncthreads();
  }

  __device__ void Score(Scores& scores) {
#pragma unroll
    for (int step = 0; step < kSize / 16; ++step) {
      if constexpr (!kKeepsOperands) stack.LoadOperand(step, operands_[step]);
#pragma unroll
      for (int key = 0; key < kPagePositions; key += 16) {
        ScoreKeys(operands_[step], shared_.keys + InPanels(key, 0), step, &scores[key / 2]);
      }
    }
  }

  const AttentionArgs& args_;
  typename Plan::Shared& shared_;
  const int last_;
  const size_t keys_;
  Bf16* const* const pages_;
  const Bf16* page_;
  uint32_t operands_[kSize / 16][4];

 public:
  const Queries queries;  // the warp's
  Stack<kSize> stack;
};

}  // namespace

template <int kSize>
__global__ void __launch_bounds__(MmaTilePlan<kSize>::kThreads)
    PromptAttention(const __grid_constant__ PromptArgs prompt) {
  extern __shared__ __align__(128) uint8_t bytes[];
  const AttentionArgs& args = prompt.attention;
  LetNextKernelStart();
  const Queries queries = OwnTile(prompt);
  const int last = queries.last_position();
  int start = FirstPageSeen(args, queries);
  MmaTile<kSize> tile(args, *reinterpret_cast<typename MmaTilePlan<kSize>::Shared*>(bytes), queries,
                      start, last);
  Tally all[2];
  float4 earlier[Stack<kSize>::kSums / 4];
  for (bool first = true; start <= last; first = false) {
    tile.AttendToSplit(start);
    tile.stack.FoldSplit(
        all, first, start > last, [&](int i) -> auto& { return earlier[i]; });
  }
  tile.stack.Store(args, tile.queries, all);
}

template <int kSize>
__global__ void __launch_bounds__(MmaTilePlan<kSize>::kThreads)
    DraftAttention(const __grid_constant__ AttentionArgs args) {
  using Plan = MmaTilePlan<kSize>;
  extern __shared__ __align__(128) uint8_t bytes[];
  auto& shared = *reinterpret_cast<typename Plan::SharedWithJobs*>(bytes);
  LetNextKernelStart();
  if (threadIdx.x < kLanes) ListJobs<kTileQueries>(args, shared.jobs);
  __syncthreads();
  for (int index = blockIdx.x; index < CountJobs(shared.jobs); index += gridDim.x) {
    const Job job = FindJob<kTileQueries>(args, shared.jobs, index);
    if (job.last < job.first) continue;
    MmaTile<kSize> tile(args, shared.tile, job.queries, job.first, job.last);
    int start = job.first;
    tile.AttendToSplit(start);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      JobResult(args, shared.jobs, job, *args.parts, Warp() * kStackQueries + 8 * half + Lane() / 4)
          .Store(args, 0, tile.stack.sums, half, tile.stack.tallies[half]);
    }
  }
  if (blockIdx.x == 0) AwaitEarlierKernels();
}

template struct Instances<PromptAttention<64>, PromptAttention<128>, PromptAttention<256>,
                          DraftAttention<64>, DraftAttention<128>, DraftAttention<256>>;

}  // namespace glyd::cuda
