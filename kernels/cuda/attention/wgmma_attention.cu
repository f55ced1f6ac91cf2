// A prompt's attention on Hopper, for heads of up to 128. One warpgroup fetches pages into a ring
// of stages. Each of the others, a team, has 64 of the tile's queries. In its turn at the tensor
// cores, a team scores a page and adds the values of the page before, so those two share a stage.
#include "kernels/cuda/attention/stack.cuh"
#include "kernels/cuda/attention/wgmma_pages.cuh"

namespace glyd::cuda {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
namespace {

// The block's shared memory, and a thread's place in the ring.
template <int kSize>
class PageRing : public Ring {
  using Plan = WgmmaTilePlan<kSize>;

 public:
  __device__ PageRing(uint8_t* memory, int teams)
      : Ring(memory + Plan::Stages(teams) * Plan::kStageBytes +
                 teams * 4 * (kStackPanelBytes + Plan::kSumsBytes),
             Plan::Stages(teams)),
        memory_(memory),
        teams_(teams) {}

  __device__ uint8_t* keys() const { return memory_ + stage() * Plan::kStageBytes; }
  __device__ uint8_t* values() const { return keys() + sizeof(PageBuffer<kSize>); }
  __device__ uint8_t* queries(int warp) const {
    return memory_ + Plan::Stages(teams_) * Plan::kStageBytes + warp * kStackPanelBytes;
  }
  __device__ uint8_t* sums(int warp) const { return queries(teams_ * 4) + warp * Plan::kSumsBytes; }

 private:
  uint8_t* const memory_;
  const int teams_;
};

// Teams that went at their own pace would fall into step, and then all leave the tensor cores idle
// for their softmax.
class Turns {
 public:
  __device__ Turns(int team, int teams) : team_(team), teams_(teams) {
    if (team == teams - 1) Pass();
  }

  __device__ void Await() const { SyncThreads(1 + team_, teams_ > 1 ? kThreads : kThreads / 2); }
  // Nobody waits for the end of the last team's last turn.
  __device__ void Pass(bool last = false) const {
    if (team_ + 1 < teams_) {
      ArriveAt(2 + team_, kThreads);
    } else if (teams_ > 1 && !last) {
      ArriveAt(1, kThreads);
    }
  }

 private:
  static constexpr int kThreads = 2 * kTeamThreads;

  const int team_;
  const int teams_;
};

template <int kSize>
__device__ void FetchPages(const AttentionArgs& args, const Queries& tile, PageRing<kSize>& ring) {
  Bf16* const* pages = args.page_tables[tile.run.slot];
  const size_t offset = CacheOffset(args, args.shape.heads + tile.kv_head);
  const int end = LastSeen(args, tile) + 1;
  int start = FirstPageSeen(args, tile);
  const Bf16* page = pages[start / kPagePositions];
  AwaitEarlierKernels();
  FetchPage<kSize, kTeamThreads>(ring.keys(), page + offset, args.shape.stride(), end - start);
  ring.MarkFull();
  while (start < end) {
    const int next = start + kPagePositions;
    const Bf16* values = page + offset + args.shape.values_offset();
    if (next < end) page = pages[next / kPagePositions];
    ring.AwaitEmpty();
    FetchPage<kSize, kTeamThreads>(ring.values(), values, args.shape.stride(), end - start);
    if (next < end)
      FetchPage<kSize, kTeamThreads>(ring.keys(), page + offset, args.shape.stride(), end - next);
    ring.MarkFull();
    start = next;
  }
  CommitCopies();
  AwaitCopies<0>();
}

// A team's queries. Registers have room for one panel, and shared memory has the bandwidth for one.
template <int kSize>
class QueryOperands {
 public:
  __device__ QueryOperands(const Stack<kSize>& stack, const uint8_t* first_panel)
      : first_panel_(SwizzledRowsDescriptor(first_panel)) {
    static_assert(kSize <= 128);
    if constexpr (kSize > 64) {
#pragma unroll
      for (int step = 0; step < 4; ++step) stack.LoadOperand(4 + step, second_panel_[step]);
      Settle(second_panel_);
    }
    __syncwarp();
  }

  __device__ void StartScoring(const uint8_t* keys, Scores& scores) const {
    const uint64_t rows = SwizzledRowsDescriptor(keys);
#pragma unroll
    for (int step = 0; step < kSize / 16; ++step) {
      const int offset = InPanels(0, 2 * step) / 16;
      if (step < 4) {
        Wgmma(scores, first_panel_ + offset, rows + offset, step > 0);
      } else {
        Wgmma(scores, second_panel_[step % 4], rows + offset);
      }
    }
    CommitWgmma();
  }

 private:
  const uint64_t first_panel_;
  uint32_t second_panel_[4][4];
};

// The memory for the sums of earlier splits is also the second panel of the queries and the output.
template <int kSize>
__device__ void Attend(const AttentionArgs& args, const Queries& tile, PageRing<kSize>& ring,
                       const Turns& turns, int warp) {
  const Queries own = tile.Part(warp * kStackQueries, kStackQueries);
  Stack<kSize> stack(args, own, ring.queries(warp), ring.sums(warp) - ring.queries(warp));
  const QueryOperands<kSize> queries(stack, ring.queries(warp / 4 * 4));

  const int first = FirstPageSeen(args, tile);
  const int last = LastSeen(args, tile.Part(warp / 4 * kTeamQueries, kTeamQueries));
  float4* earlier = reinterpret_cast<float4*>(ring.sums(warp)) + Lane();
  Tally all[2];
  const auto fold = [&](int start, bool is_last) {
    stack.FoldSplit(
        all, start / kSplitPositions == first / kSplitPositions,
        is_last, [&](int i) -> auto& { return earlier[i * kLanes]; });
  };
  Scores scores = {};
  WeightOperands weights;
  const auto take_turn = [&] {
    ring.AwaitFull();
    BeginWgmma();
    turns.Await();
  };

  Settle(scores);
  take_turn();
  queries.StartScoring(ring.keys(), scores);
  turns.Pass();
  AwaitWgmma();
  Settle(scores);
  ring.MarkEmpty();
  stack.BeginSplit();
  stack.WeighPage(args, first, true, scores, weights);
  for (int start = first + kPagePositions; start <= last; start += kPagePositions) {
    Settle(scores), Settle(weights), Settle(stack.sums);
    take_turn();
    queries.StartScoring(ring.keys(), scores);
    StartAdding(weights, ring.values(), stack.sums);
    turns.Pass();
    AwaitWgmma();
    Settle(scores), Settle(stack.sums);
    ring.MarkEmpty();
    const bool begins_split = start % kSplitPositions == 0;
    if (begins_split) {
      fold(start - 1, false);
      stack.BeginSplit();
    }
    stack.WeighPage(args, start, begins_split, scores, weights);
  }
  Settle(weights), Settle(stack.sums);
  take_turn();
  StartAdding(weights, ring.values(), stack.sums);
  int spare_turns = LastSeen(args, tile) / kPagePositions - last / kPagePositions;
  turns.Pass(/*last=*/spare_turns == 0);
  AwaitWgmma();
  Settle(stack.sums);
  // Later teams see pages that this one does not.
#pragma unroll 1
  while (spare_turns > 0) {
    ring.MarkEmpty();
    ring.AwaitFull();
    turns.Await();
    turns.Pass(/*last=*/--spare_turns == 0);
  }
  fold(last, true);
  stack.Store(args, own, all);
}

}  // namespace
#endif

template <int kSize>
__global__ void __launch_bounds__(ThreadsWithTeams(WgmmaTilePlan<kSize>::kMostTeams), 1)
    WgmmaPromptAttention([[maybe_unused]] const __grid_constant__ PromptArgs prompt) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) uint8_t memory[];
  LetNextKernelStart();
  const int teams = prompt.tile_queries / kTeamQueries;
  PageRing<kSize> ring(memory, teams);
  ring.Initialise(teams);
  const Queries tile = OwnTile<kSize>(prompt);
  if (const int warp = Warp(); warp < 4) {
    ShrinkRegisters<32>();
    FetchPages(prompt.attention, tile, ring);
  } else {
    GrowRegisters<160>();
    Attend(prompt.attention, tile, ring, Turns(warp / 4 - 1, teams), warp - 4);
  }
#endif
}

template struct Instances<WgmmaPromptAttention<64>, WgmmaPromptAttention<128>>;

}  // namespace glyd::cuda
