// A recurrent layer, one token after another in float32. Prompts, steps and replays all run this
// code, so they give the same bits.
#include "kernels/cuda/recurrent/channels.cuh"
#include "kernels/cuda/recurrent/delta_rule.cuh"

namespace glyd::cuda {
namespace {

constexpr int kFeedersBarrier = 1;
constexpr int kTeamsBarrier = 2;

// The norm of one head's results for one token, and their gates. It takes a warp, whose lane l has
// the columns l + 32i.
template <int kSize>
class Gates {
  static constexpr int kEach = kSize / kLanes;

 public:
  Gates() = default;
  __device__ Gates(const RecurrenceArgs& args, int token, int head) {
    const float* gates = args.input[token] + args.inputs + head * args.shape.value_size;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int column = min(i * kLanes + Lane(), args.shape.value_size - 1);
      weights_[i] = args.norm[column] * Silu(__ldcg(gates + column));
    }
  }

  // `results` are zeros beyond the head's end.
  __device__ void Store(const RecurrenceArgs& args, int token, int head,
                        const Bf16 (&results)[kEach]) const {
    const int size = args.shape.value_size;
    float squares = 0;
#pragma unroll
    for (const Bf16 result : results)
      squares = fmaf(FromDeviceBf16(result), FromDeviceBf16(result), squares);
    const float scale = rsqrtf(MeanSquare(ReduceLanes(squares, Plus{}), size, args.epsilon));
    Bf16* out = args.out[token] + head * size;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int column = i * kLanes + Lane();
      if (column < size)
        out[column] = ToDeviceBf16(FromDeviceBf16(results[i]) * scale * weights_[i]);
    }
  }

 private:
  float weights_[kEach];
};

// Readies each tile for the delta rule, and stores its results.
template <class Plan>
class Feeder {
  using Stage = typename Plan::Stage;
  static constexpr int kOwnChannels = CeilDiv(Plan::kChannels, Plan::kTeamThreads);
  static constexpr int kWarps = Plan::kTeamThreads / kLanes;

 public:
  __device__ Feeder(const RecurrenceArgs& args, const RecurrentJob& job)
      : args_(args),
        job_(job),
        log_rate_(args.log_rates[job.head]),
        step_bias_(args.step_biases[job.head]) {
    ForEachChannel([&](auto& channel, int index) { channel.Start(args, job, index); });
    if (Plan::kWhole) PrefetchToL2(args.norm + min(PlaceInTeam<Plan>(), args.shape.value_size - 1));
  }

  // Starts the inputs of the tile at `position` on their way. States and pages change only between
  // passes, so only new tokens wait for the previous kernel.
  __device__ Tile Fetch(int position) {
    const Tile tile = job_.TileAt(position, Plan::kTile);
    if (job_.replays(tile)) {
      ForEachChannel([&](auto& channel, int) { channel.FetchReplayed(args_, tile); });
    } else if (tile.count > 0) {
      AwaitEarlierKernels();
      const int token = job_.TokenAt(position);
      ForEachChannel([&](auto& channel, int) { channel.FetchNew(args_, token, tile.count); });
      if (Plan::kWhole && warp() < tile.count) gates_ = {args_, token + warp(), job_.head};
    }
    return tile;
  }

  // For the tile that was last fetched.
  __device__ void Convolve(const Tile& tile, Stage& stage) {
    ForEachChannel([&](auto& channel, int index) { channel.Convolve(args_, stage, index); });
    if (job_.stores(tile)) {
      ForEachChannel([&](auto& channel, int) { channel.StoreInPage(args_, tile); });
    }
    ForEachChannel([&](auto& channel, int) { channel.MoveOn(tile.count); });
  }

  __device__ void WorkOutFactors(Stage& stage) const {
    SyncThreads(kFeedersBarrier, Plan::kTeamThreads);
    if (const int t = OwnGroup<Plan>(); t < Plan::kTile) {
      const Factors factors = FactorsOf<Plan>(stage.channels[t], expf(log_rate_), step_bias_,
                                              rsqrtf(args_.shape.key_size));
      if (PlaceInGroup() == 0) stage.factors[t] = factors;
    }
  }

  // A warp takes a token. Results are rounded before their norm, as they must be where it is left
  // to GateResults.
  __device__ void StoreResults(const Tile& tile, const Stage& stage) const {
    if (tile.count == 0 || job_.replays(tile)) return;
#pragma unroll
    for (int round = 0; round < CeilDiv(Plan::kTile, kWarps); ++round) {
      const int t = round * kWarps + warp();
      if (Plan::kTile % kWarps != 0 && t >= tile.count) return;
      Bf16 results[Plan::kColumns / kLanes];
#pragma unroll
      for (int i = 0; i < Plan::kColumns / kLanes; ++i) {
        float sum = stage.readings[t][0][i * kLanes + Lane()];
#pragma unroll
        for (int part = 1; part < kColumnLanes; ++part)
          sum += stage.readings[t][part][i * kLanes + Lane()];
        results[i] = ToDeviceBf16(sum * stage.factors[t].of_result);
      }
      const int token = job_.TokenAt(tile.position + t);
      const int column = job_.first_column + Lane();
      if constexpr (Plan::kWhole) {
        static_assert(Plan::kTile <= kWarps);
        gates_.Store(args_, token, job_.head, results);
      } else if (t < tile.count && column < args_.shape.value_size) {
        static_assert(Plan::kColumns == kLanes);
        args_.out[token][job_.head * args_.shape.value_size + column] = results[0];
      }
    }
  }

 private:
  __device__ static int warp() { return PlaceInTeam<Plan>() / kLanes; }

  template <class Visit>
  __device__ void ForEachChannel(Visit visit) {
#pragma unroll
    for (int i = 0; i < kOwnChannels; ++i)
      visit(channels_[i], i * Plan::kTeamThreads + PlaceInTeam<Plan>());
  }

  const RecurrenceArgs& args_;
  const RecurrentJob& job_;
  const float log_rate_;
  const float step_bias_;
  Channel<Plan> channels_[kOwnChannels];
  Gates<Plan::kColumns> gates_;  // for whole heads
};

template <class Plan>
__device__ void RunAsOneTeam(const RecurrenceArgs& args, const RecurrentJob& job,
                             typename Plan::Stage& stage) {
  StateColumns<Plan> state(args, job);
  Feeder<Plan> feeder(args, job);
  for (int position = job.start(); position < job.end();) {
    const Tile tile = feeder.Fetch(position);
    position = tile.end();
    feeder.Convolve(tile, stage);
    feeder.WorkOutFactors(stage);
    __syncthreads();
    state.Advance(tile, stage);
    __syncthreads();
    feeder.StoreResults(tile, stage);
  }
}

// The teams exchange their stages whenever they meet.
template <class Plan>
__device__ void RunAsTwoTeams(const RecurrenceArgs& args, const RecurrentJob& job,
                              typename Plan::Stage* stages) {
  const auto meet = [] { SyncThreads(kTeamsBarrier, Plan::kThreads); };
  if (Warp() < Plan::kTeamThreads / kLanes) {
    Feeder<Plan> feeder(args, job);
    Tile advanced{}, advancing{}, fetched = feeder.Fetch(job.start());
    for (int turn = 0;; turn ^= 1) {
      feeder.StoreResults(advanced, stages[turn]);
      if (fetched.count == 0 && advancing.count == 0) return;
      advanced = advancing;
      advancing = fetched;
      if (advancing.count > 0) {
        feeder.Convolve(advancing, stages[turn]);
        fetched = feeder.Fetch(advancing.end());
        feeder.WorkOutFactors(stages[turn]);
        // Meeting orders that store too, but racecheck reports one that comes directly before it.
        SyncThreads(kFeedersBarrier, Plan::kTeamThreads);
      }
      meet();
    }
  }
  StateColumns<Plan> state(args, job);
  Tile next = job.TileAt(job.start(), Plan::kTile);
  for (int turn = 0;; turn ^= 1) {
    meet();
    const Tile tile = next;
    if (tile.count == 0) return;
    next = job.TileAt(tile.end(), Plan::kTile);
    state.Advance(tile, stages[turn]);
  }
}

}  // namespace

template <RecurrenceForm kForm>
__global__ void __launch_bounds__(RecurrencePlan<kForm>::kThreads,
                                  kForm == RecurrenceForm::kAnyShape ? 1 : 2)
    AdvanceStates(const __grid_constant__ RecurrenceArgs args) {
  using Plan = RecurrencePlan<kForm>;
  extern __shared__ __align__(128) uint8_t bytes[];
  auto* const stages = reinterpret_cast<typename Plan::Stage*>(bytes);
  LetNextKernelStart();
  const unsigned parts = Plan::kWhole ? 1 : CeilDiv(args.shape.value_size, Plan::kColumns);
  const unsigned heads = args.shape.value_heads;
  for (unsigned index = blockIdx.x; index < args.most_runs * heads * parts; index += gridDim.x) {
    const RecurrentRun run = args.runs[index / parts / heads];
    if (run.tokens == 0) break;
    const RecurrentJob job(args, run, index / parts % heads, index % parts * Plan::kColumns);
    if constexpr (Plan::kTeams == 1) {
      RunAsOneTeam<Plan>(args, job, *stages);
    } else {
      RunAsTwoTeams<Plan>(args, job, stages);
    }
  }
  // An idle block keeps its place until the next product's blocks have taken theirs.
  AwaitEarlierKernels();
}

// In place, for heads of up to kSize values.
template <int kSize>
__global__ void __launch_bounds__(kGateWarps* kLanes)
    GateResults(const __grid_constant__ RecurrenceArgs args) {
  TakeTurn();
  const int token = blockIdx.y, head = blockIdx.x * kGateWarps + Warp();
  if (head >= args.shape.value_heads) return;
  const Bf16* out = args.out[token] + head * args.shape.value_size;
  Bf16 results[kSize / kLanes];
#pragma unroll
  for (int i = 0; i < kSize / kLanes; ++i) {
    const int column = i * kLanes + Lane();
    results[i] = column < args.shape.value_size ? __ldcg(out + column) : 0;
  }
  Gates<kSize>(args, token, head).Store(args, token, head, results);
}

template struct Instances<AdvanceStates<RecurrenceForm::kWholeHeads>,
                          AdvanceStates<RecurrenceForm::kSplitHeads>,
                          AdvanceStates<RecurrenceForm::kAnyShape>, GateResults<kUsualValueSize>,
                          GateResults<kMostValueSize>>;

}  // namespace glyd::cuda
