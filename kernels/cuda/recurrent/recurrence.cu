// A recurrent layer, one token after another in float32. Prompts, steps and replays all run this
// code, so they give the same bits.
#include "kernels/cuda/recurrent/channels.cuh"
#include "kernels/cuda/recurrent/delta_rule.cuh"

namespace glyd::cuda {
namespace {

constexpr int kFeedersBarrier = 1;
constexpr int kTeamsBarrier = 2;

// A warp norms one head's results and multiplies them by their gates. Lane l has the columns
// l + 32i, with zeros beyond the head's end.
template <int kEach>
__device__ void NormAndGate(const RecurrenceArgs& args, int token, int head,
                            const Bf16 (&results)[kEach]) {
  const int size = args.shape.value_size;
  const float* gates = args.input[token] + args.inputs + head * size;
  float weights[kEach], squares = 0;
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int column = min(i * kLanes + Lane(), size - 1);
    weights[i] = args.norm[column] * Silu(__ldcg(gates + column));
    squares = fmaf(FromDeviceBf16(results[i]), FromDeviceBf16(results[i]), squares);
  }
  const float scale = rsqrtf(MeanSquare(ReduceLanes(squares, Plus{}), size, args.epsilon));
  Bf16* out = args.out[token] + head * size;
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int column = i * kLanes + Lane();
    if (column < size) out[column] = ToDeviceBf16(FromDeviceBf16(results[i]) * scale * weights[i]);
  }
}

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
    Fetch(job.start());
  }

  __device__ bool done() const { return next_.count == 0; }

  __device__ Tile Prepare(Stage& stage) {
    const Tile tile = next_;
    ForEachChannel([&](auto& channel, int index) { channel.Convolve(stage, index); });
    if (job_.stores(tile))
      ForEachChannel([&](auto& channel, int) { channel.StoreInPage(args_, tile); });
    ForEachChannel([&](auto& channel, int) { channel.MoveOn(tile.count); });
    Fetch(tile.end());
    SyncThreads(kFeedersBarrier, Plan::kTeamThreads);
    if (const int t = OwnGroup<Plan>(); t < Plan::kTile) {
      const Factors factors = FactorsOf<Plan>(stage.channels[t], expf(log_rate_), step_bias_,
                                              rsqrtf(args_.shape.key_size));
      if (PlaceInGroup() == 0) stage.factors[t] = factors;
    }
    return tile;
  }

  // A warp takes a token. Results are rounded before their norm, as they must be where it is left
  // to GateResults.
  __device__ void StoreResults(const Tile& tile, const Stage& stage) const {
    if (tile.count == 0 || job_.replays(tile)) return;
#pragma unroll
    for (int round = 0; round < CeilDiv(Plan::kTile, kWarps); ++round) {
      const int t = round * kWarps + PlaceInTeam<Plan>() / kLanes;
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
        NormAndGate(args_, token, job_.head, results);
      } else if (t < tile.count && column < args_.shape.value_size) {
        static_assert(Plan::kColumns == kLanes);
        args_.out[token][job_.head * args_.shape.value_size + column] = results[0];
      }
    }
  }

 private:
  template <class Visit>
  __device__ void ForEachChannel(Visit visit) {
#pragma unroll
    for (int i = 0; i < kOwnChannels; ++i)
      visit(channels_[i], i * Plan::kTeamThreads + PlaceInTeam<Plan>());
  }

  // Starts the inputs of the tile at `position` on their way. States and pages change only between
  // passes, so all that comes before the first new token need not wait for the previous kernel.
  __device__ void Fetch(int position) {
    next_ = job_.TileAt(position, Plan::kTile);
    if (job_.replays(next_)) {
      ForEachChannel([&](auto& channel, int) { channel.FetchReplayed(args_, next_); });
    } else if (!done()) {
      AwaitEarlierKernels();
      const int token = job_.TokenAt(position);
      ForEachChannel([&](auto& channel, int) { channel.FetchNew(args_, token, next_.count); });
    }
  }

  const RecurrenceArgs& args_;
  const RecurrentJob& job_;
  const float log_rate_;
  const float step_bias_;
  Channel<Plan> channels_[kOwnChannels];
  Tile next_;
};

template <class Plan>
__device__ void RunAsOneTeam(const RecurrenceArgs& args, const RecurrentJob& job,
                             typename Plan::Stage& stage) {
  StateColumns<Plan> state(args, job);
  for (Feeder<Plan> feeder(args, job); !feeder.done();) {
    const Tile tile = feeder.Prepare(stage);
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
  const auto meet = [] { SyncThreadsIf(true, kTeamsBarrier, Plan::kThreads); };
  if (Warp() < Plan::kTeamThreads / kLanes) {
    Feeder<Plan> feeder(args, job);
    Tile advanced{}, advancing{};
    for (int turn = 0;; turn ^= 1) {
      feeder.StoreResults(advanced, stages[turn]);
      if (feeder.done() && advancing.count == 0) return;
      advanced = advancing;
      advancing = feeder.done() ? Tile{} : feeder.Prepare(stages[turn]);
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
  NormAndGate(args, token, head, results);
}

template struct Instances<AdvanceStates<RecurrenceForm::kWholeHeads>,
                          AdvanceStates<RecurrenceForm::kSplitHeads>,
                          AdvanceStates<RecurrenceForm::kAnyShape>, GateResults<kUsualValueSize>,
                          GateResults<kMostValueSize>>;

}  // namespace glyd::cuda
