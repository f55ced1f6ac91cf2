// A recurrent layer, one token after another in float32. Prompts, steps and replays all run this
// code, so they give the same bits.
#include "kernels/cuda/recurrent/channels.cuh"
#include "kernels/cuda/recurrent/delta_rule.cuh"

namespace glyd::cuda {
namespace {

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

template <class Plan>
class RecurrentBlock {
  static constexpr int kOwnChannels = CeilDiv(Plan::kChannels, Plan::kThreads);
  static constexpr int kWarps = Plan::kThreads / kLanes;

 public:
  __device__ RecurrentBlock(const RecurrenceArgs& args, typename Plan::Shared& shared,
                            const RecurrentJob& job)
      : args_(args), shared_(shared), job_(job) {}

  // States and pages change only between passes, so all that comes before the first new token is
  // done without waiting for the previous kernel.
  __device__ void Run() {
    Bf16* const slot_state = job_.run.states + args_.state_offset;
    const Bf16* const page_state = job_.first > 0 ? job_.last_page + args_.page_offset : nullptr;
    state_.Load(args_, job_, job_.run.lag == kFromPage ? page_state : slot_state);
    ForEachChannel([&](auto& channel, int index) { channel.Start(args_, job_, index); });
    const float rate = expf(args_.log_rates[job_.head]), step_bias = args_.step_biases[job_.head];
    const float query_length = rsqrtf(args_.shape.key_size);

    for (Tile next = Fetch(job_.start()); next.count > 0;) {
      const Tile tile = next;
      const bool stores = !job_.replays(tile) && tile.page != nullptr;
      ForEachChannel([&](auto& channel, int index) { channel.Convolve(shared_, index); });
      if (stores) ForEachChannel([&](auto& channel, int) { channel.StoreInPage(args_, tile); });
      ForEachChannel([&](auto& channel, int) { channel.MoveOn(tile.count); });
      next = Fetch(tile.end());
      if (stores && tile.place() == 0) state_.Store(args_, job_, tile.page + args_.page_offset);
      __syncthreads();
      if (const int t = OwnGroup(); t < Plan::kTile) {
        const Factors factors = FactorsOf<Plan>(shared_.channels[t], rate, step_bias, query_length);
        if (PlaceInGroup() == 0) shared_.factors[t] = factors;
      }
      __syncthreads();
      state_.Advance(shared_, tile.count);
      if (tile.end() == job_.kept_end()) state_.Store(args_, job_, slot_state);
      __syncthreads();
      if (!job_.replays(tile)) StoreResults(tile);
    }
  }

 private:
  template <class Visit>
  __device__ void ForEachChannel(Visit visit) {
#pragma unroll
    for (int i = 0; i < kOwnChannels; ++i) {
      __builtin_assume(threadIdx.x < Plan::kThreads);
      visit(channels_[i], i * Plan::kThreads + threadIdx.x);
    }
  }

  // Starts the inputs of the tile at `position` on their way.
  __device__ Tile Fetch(int position) {
    const Tile tile = job_.TileAt(position, Plan::kTile);
    if (job_.replays(tile)) {
      ForEachChannel([&](auto& channel, int) { channel.FetchReplayed(args_, tile); });
    } else if (tile.count > 0) {
      AwaitEarlierKernels();
      const int token = job_.TokenAt(position);
      ForEachChannel([&](auto& channel, int) { channel.FetchNew(args_, token, tile.count); });
    }
    return tile;
  }

  // A warp takes a token. Results are rounded before their norm, as they must be where it is left
  // to GateResults.
  __device__ void StoreResults(const Tile& tile) const {
#pragma unroll
    for (int round = 0; round < CeilDiv(Plan::kTile, kWarps); ++round) {
      const int t = round * kWarps + threadIdx.x / kLanes;
      if (Plan::kTile % kWarps != 0 && t >= tile.count) return;
      Bf16 results[Plan::kColumns / kLanes];
#pragma unroll
      for (int i = 0; i < Plan::kColumns / kLanes; ++i) {
        float sum = shared_.readings[t][0][i * kLanes + Lane()];
#pragma unroll
        for (int part = 1; part < kColumnLanes; ++part)
          sum += shared_.readings[t][part][i * kLanes + Lane()];
        results[i] = ToDeviceBf16(sum * shared_.factors[t].of_result);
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

  const RecurrenceArgs& args_;
  typename Plan::Shared& shared_;
  const RecurrentJob job_;
  Channel<Plan> channels_[kOwnChannels];
  StateColumns<Plan> state_;
};

}  // namespace

template <RecurrenceForm kForm>
__global__ void __launch_bounds__(RecurrencePlan<kForm>::kThreads,
                                  kForm == RecurrenceForm::kAnyShape ? 1 : 2)
    AdvanceStates(const __grid_constant__ RecurrenceArgs args) {
  using Plan = RecurrencePlan<kForm>;
  extern __shared__ __align__(128) uint8_t bytes[];
  LetNextKernelStart();
  const unsigned parts = Plan::kWhole ? 1 : CeilDiv(args.shape.value_size, Plan::kColumns);
  const unsigned heads = args.shape.value_heads;
  for (unsigned index = blockIdx.x; index < args.most_runs * heads * parts; index += gridDim.x) {
    const RecurrentRun run = args.runs[index / parts / heads];
    if (run.tokens == 0) break;
    const RecurrentJob job(args, run, index / parts % heads, index % parts * Plan::kColumns);
    RecurrentBlock<Plan>(args, *reinterpret_cast<typename Plan::Shared*>(bytes), job).Run();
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
