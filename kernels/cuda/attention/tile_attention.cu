// Attention for tiles of many queries with mma.sync: a prompt's, and those of a step's draft
// tokens. Each warp has a stack of the queries, and the block walks the cache a page at a time.
// Both kernels follow AddToCache, unless the keys and values are another layer's.
#include "kernels/cuda/attention/jobs.cuh"
#include "kernels/cuda/attention/stack.cuh"

namespace glyd::cuda {
namespace {

template <int kSize>
class MmaTile {
  using Plan = MmaTilePlan<kSize>;
  using Bands = SliceBands<kSize, Plan::kBand>;
  static_assert(Bands::kTurns % 2 == 0, "every page begins in the first buffer");
  static constexpr int kSteps = Plan::kBand / 16;
  static constexpr bool kKeepsOperands = kSize <= 128;  // in registers

 public:
  // It will take the pages from `first` up to position `last`.
  __device__ MmaTile(const AttentionArgs& args, typename Plan::Shared& shared, const Queries& tile,
                     int slice, int first, int last)
      : args_(args),
        shared_(shared),
        slice_(slice),
        last_(last),
        keys_(CacheOffset(args, args.shape.heads + tile.kv_head)),
        pages_(args.page_tables[tile.run.slot]),
        page_(pages_[first / kPagePositions]),
        queries(tile.Part(Warp() * kStackQueries, kStackQueries)),
        stack(args, queries, shared.stacks[Warp()]) {
    if constexpr (kKeepsOperands) {
#pragma unroll
      for (int step = 0; step < kSteps; ++step) stack.LoadOperand(step, operands_[step]);
    }
    AwaitEarlierKernels();
    Fetch(page_, first, 0);
  }

  // From `start` to its split's end, where it leaves `start`. While one band is multiplied, the
  // next arrives in the other buffer.
  __device__ void AttendToSplit(int& start) {
    stack.BeginSplit();
    const int first = start;
    do {
      const int next = start + kPagePositions;
      const Bf16* next_page = next <= last_ ? pages_[next / kPagePositions] : nullptr;
      Scores scores = {};
      WeightOperands weights;
#pragma unroll
      for (int turn = 0; turn < Bands::kTurns; ++turn) {
        AwaitFetch();
        if (turn + 1 < Bands::kTurns) {
          Fetch(page_, start, turn + 1);
        } else if (next <= last_) {
          Fetch(next_page, next, 0);
        }
        if (queries.count <= 0) continue;
        if (turn < Bands::kOfKeys) {
          Score(turn, scores);
          continue;
        }
        if (turn == Bands::kOfKeys) stack.WeighPage(args_, start, start == first, scores, weights);
        AddValues(weights, shared_.bands[turn % 2], 0,
                  stack.template SumsOfBand<Plan::kBand>(turn - Bands::kOfKeys));
      }
      page_ = next_page, start = next;
    } while (start <= last_ && start % kSplitPositions != 0);
  }

 private:
  __device__ void Fetch(const Bf16* page, int start, int turn) const {
    Bands::template Fetch<Plan::kThreads>(shared_.bands[turn % 2], args_.shape, page + keys_,
                                          last_ + 1 - start, slice_, turn);
    CommitCopies();
  }

  __device__ static void AwaitFetch() {
    AwaitCopies<0>();
    __syncthreads();
  }

  __device__ void Score(int band, Scores& scores) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if constexpr (!kKeepsOperands) stack.LoadOperand(band * kSteps + step, operands_[step]);
#pragma unroll
      for (int key = 0; key < kPagePositions; key += 16) {
        ScoreKeys(operands_[step], shared_.bands[band % 2] + InPanels(key, 0), step,
                  &scores[key / 2]);
      }
    }
  }

  const AttentionArgs& args_;
  typename Plan::Shared& shared_;
  const int slice_;
  const int last_;
  const size_t keys_;
  Bf16* const* const pages_;
  const Bf16* page_;
  uint32_t operands_[kSteps][4];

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
  const Queries queries = OwnTile<kSize>(prompt);
  const int last = LastSeen(args, queries);
  int start = FirstPageSeen(args, queries);
  AwaitQueries<kSize>(args);
  MmaTile<kSize> tile(args, *reinterpret_cast<typename MmaTilePlan<kSize>::Shared*>(bytes), queries,
                      OwnSlice<kSize>(), start, last);
  Tally all[2];
  float4 earlier[Stack<kSize>::kSums / 4];
  for (bool first = true; start <= last; first = false) {
    tile.AttendToSplit(start);
    tile.stack.FoldSplit(all, first, start > last, EarlierSums<kSize>(earlier));
  }
  tile.stack.Store(args, tile.queries, all, OwnSlice<kSize>());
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
  AwaitQueries<kSize>(args);
  const int slices = CountJobs(shared.jobs) * kSlices<kSize>;
  for (int index = blockIdx.x; index < slices; index += gridDim.x) {
    const Job job = FindJob<kTileQueries>(args, shared.jobs, index / kSlices<kSize>);
    if (job.last < job.first) continue;
    const int slice = index % kSlices<kSize> * kSliceSize<kSize>;
    MmaTile<kSize> tile(args, shared.tile, job.queries, slice, job.first, job.last);
    int start = job.first;
    tile.AttendToSplit(start);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      JobResult<kSize>(args, shared.jobs, job, Warp() * kStackQueries + 8 * half + Lane() / 4)
          .Store(args, slice, tile.stack.sums, half, tile.stack.tallies[half]);
    }
  }
  if (blockIdx.x == 0) AwaitEarlierKernels();
}

template struct Instances<PromptAttention<64>, PromptAttention<128>, PromptAttention<256>,
                          PromptAttention<512>, DraftAttention<64>, DraftAttention<128>,
                          DraftAttention<256>, DraftAttention<512>>;

}  // namespace glyd::cuda
