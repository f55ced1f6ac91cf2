// A prompt's attention on Hopper, for heads of more than 128. The queries take so much of shared
// memory that pages pass through the ring a band at a time. One warpgroup fetches them, and each of
// the others, a team, has 64 of the tile's queries.
#include "kernels/cuda/attention/stack.cuh"
#include "kernels/cuda/attention/wgmma_pages.cuh"

namespace glyd::cuda {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
namespace {

template <int kSize>
class BandTile {
  using Plan = WgmmaBandPlan<kSize>;
  using Bands = SliceBands<kSize, Plan::kBand>;

 public:
  __device__ BandTile(const PromptArgs& prompt, uint8_t* memory)
      : args_(prompt.attention),
        memory_(memory),
        ring_(QueriesOfTeam(prompt.tile_queries / kTeamQueries), Plan::kStages),
        tile_(OwnTile<kSize>(prompt)),
        first_(FirstPageSeen(args_, tile_)),
        last_(LastSeen(args_, tile_)) {
    ring_.Initialise(prompt.tile_queries / kTeamQueries);
  }

  __device__ void FetchPages() {
    Bf16* const* pages = args_.page_tables[tile_.run.slot];
    const size_t offset = CacheOffset(args_, args_.shape.heads + tile_.kv_head);
    const Bf16* page = pages[first_ / kPagePositions];
    AwaitEarlierKernels();
    for (int start = first_; start <= last_; start += kPagePositions) {
      const Bf16* keys = page + offset;
      if (start + kPagePositions <= last_) page = pages[start / kPagePositions + 1];
#pragma unroll 1
      for (int turn = 0; turn < Bands::kTurns; ++turn) {
        ring_.AwaitEmpty();
        Bands::template Fetch<kTeamThreads>(band(), args_.shape, keys, last_ + 1 - start,
                                            OwnSlice<kSize>(), turn);
        ring_.MarkFull();
      }
    }
    CommitCopies();
    AwaitCopies<0>();
  }

  __device__ void Attend(int warp) {
    const int team = warp / 4;
    const Queries own = tile_.Part(warp * kStackQueries, kStackQueries);
    AwaitQueries<kSize>(args_);
    Stack<kSize> stack(args_, own, QueriesOfTeam(team) + warp % 4 * kStackPanelBytes, kPanelBytes);
    ShowSharedToWgmma();
    SyncThreads(1 + team, kTeamThreads);

    Tally all[2];
    float4 earlier[Stack<kSize>::kSums / 4];
    for (int start = first_; start <= last_;) {
      stack.BeginSplit();
      const int split = start;
      do {
        Scores scores;
        Score(QueriesOfTeam(team), scores);
        WeightOperands weights;
        stack.WeighPage(args_, start, start == split, scores, weights);
        Add(weights, stack);
        start += kPagePositions;
      } while (start <= last_ && start % kSplitPositions != 0);
      stack.FoldSplit(all, split == first_, start > last_, EarlierSums<kSize>(earlier));
    }
    stack.Store(args_, own, all, OwnSlice<kSize>());
  }

 private:
  __device__ uint8_t* band() const { return memory_ + ring_.stage() * Plan::kStageBytes; }
  __device__ uint8_t* QueriesOfTeam(int team) const {
    return memory_ + Plan::kStages * Plan::kStageBytes + team * Plan::kQueryBytes;
  }

  // `start(i)` commits the products of the i-th. Its stage is given back while the next one's run.
  template <int kCount, class Start>
  __device__ void MultiplyBands(Start start) {
    Ring behind = ring_;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      ring_.AwaitFull();
      BeginWgmma();
      start(i);
      ring_.Advance();
      if (i == 0) continue;
      AwaitWgmma<1>();
      behind.MarkEmpty();
    }
    AwaitWgmma();
    behind.MarkEmpty();
  }

  __device__ void Score(const uint8_t* queries, Scores& scores) {
    Settle(scores);
    MultiplyBands<Bands::kOfKeys>([&](int i) {
      const uint64_t query_rows = SwizzledRowsDescriptor(queries + i * Plan::kStageBytes);
      const uint64_t key_rows = SwizzledRowsDescriptor(band());
#pragma unroll
      for (int step = 0; step < Plan::kBand / 16; ++step) {
        const int offset = InPanels(0, 2 * step) / 16;
        Wgmma(scores, query_rows + offset, key_rows + offset, i > 0 || step > 0);
      }
      CommitWgmma();
    });
    Settle(scores);
  }

  __device__ void Add(WeightOperands& weights, Stack<kSize>& stack) {
    Settle(weights), Settle(stack.sums);
    MultiplyBands<Bands::kOfValues>(
        [&](int i) { StartAdding(weights, band(), stack.template SumsOfBand<Plan::kBand>(i)); });
    Settle(stack.sums);
  }

  const AttentionArgs& args_;
  uint8_t* const memory_;
  Ring ring_;
  const Queries tile_;
  const int first_;
  const int last_;
};

}  // namespace
#endif

template <int kSize>
__global__ void __launch_bounds__(ThreadsWithTeams(WgmmaBandPlan<kSize>::kMostTeams), 1)
    WgmmaBandAttention([[maybe_unused]] const __grid_constant__ PromptArgs prompt) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) uint8_t memory[];
  LetNextKernelStart();
  BandTile<kSize> tile(prompt, memory);
  if (const int warp = Warp(); warp < 4) {
    ShrinkRegisters<40>();
    tile.FetchPages();
  } else {
    GrowRegisters<232>();
    tile.Attend(warp - 4);
  }
#endif
}

template struct Instances<WgmmaBandAttention<256>, WgmmaBandAttention<512>>;

}  // namespace glyd::cuda
