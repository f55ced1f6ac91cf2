// Three passes over each row. Score finds the best score, Tally makes histograms of the distances
// from it, and Draw takes the kept token whose score is highest after noise.
#include "kernels/cuda/sampling/cut.cuh"
#include "kernels/cuda/sampling/summaries.cuh"

namespace glyd::cuda {

constexpr int kThreads = kSamplerThreads;
constexpr int kBlocks = kSamplerBlocksPerMultiprocessor;

// The history is counted afresh at each step, so a rewind or a rejected draft leaves nothing to
// undo.
__device__ void PenaliseAndBias(const SlotSampler& slot, int position, Slice& slice) {
  __shared__ uint32_t seen[kSliceTokens];  // twice the times in the reply, and 1 for anywhere
  __shared__ float bias[kSliceTokens];
  for (int i = threadIdx.x; i < kSliceTokens; i += kThreads) seen[i] = 0, bias[i] = 0;
  __syncthreads();
  const auto in_slice = [&](int token) { return token / kSliceTokens == slice.index; };
  for (int at = threadIdx.x; slot.history != nullptr && at <= position; at += kThreads) {
    const int token = __ldcg(slot.history + at);
    if (!in_slice(token)) continue;
    atomicOr(&seen[token % kSliceTokens], 1);
    if (at >= slot.sampling.reply_start) atomicAdd(&seen[token % kSliceTokens], 2);
  }
  for (int i = threadIdx.x; i < slot.bias_count; i += kThreads) {
    if (in_slice(slot.bias[i].token)) bias[slot.bias[i].token % kSliceTokens] = slot.bias[i].bias;
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    const int own = i * kThreads + threadIdx.x;
    const float score = Penalise(slice.scores[i], slot.sampling, seen[own] & 1, seen[own] / 2);
    slice.scores[i] = fmaxf(score + bias[own], -INFINITY);
  }
}

__device__ void MaskAndStore(const OwnRow& own, Slice& slice) {
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    const int token = slice.token(i);
    if (token >= own.args.vocabulary) break;
    const uint32_t* mask = own.slot.mask;
    if (mask != nullptr && (mask[token / 32] >> token % 32 & 1) == 0) slice.scores[i] = -INFINITY;
    own.args.scores[blockIdx.y][token] = slice.scores[i];
  }
}

__global__ void __launch_bounds__(kThreads, kBlocks)
    Score(const __grid_constant__ SamplerArgs args) {
  const OwnRow own(args);
  if (!own.present()) return;
  if (blockIdx.x == 0 && blockIdx.y == 0 && threadIdx.x == 0) {
    atomicAdd(&args.slots->steps_sampled, 1);
  }
  // A thread meets its tokens in their order, so it keeps the lowest among equals.
  float best = -INFINITY;
  int best_token = blockIdx.x * kSliceTokens + threadIdx.x;
  ForEachSlice(args.logits[blockIdx.y], args.vocabulary, blockIdx.x, gridDim.x, [&](Slice& slice) {
    SummariseSlice(own, slice, slice.Highest());
    if (own.shifts_scores()) PenaliseAndBias(own.slot, own.row.position, slice);
    if (own.has_own_scores()) MaskAndStore(own, slice);
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      if (slice.scores[i] > best) best = slice.scores[i], best_token = slice.token(i);
    }
  });
  const Ranking ranking = ReduceBlock<kThreads>(Rank(best, best_token), Greater{});
  if (threadIdx.x == 0) atomicMax(&own.tally.best, ranking);
}

// A row's first block joins the slices' summaries instead.
__global__ void __launch_bounds__(kThreads, kBlocks)
    Tally(const __grid_constant__ SamplerArgs args) {
  __shared__ Histogram counts, masses;
  counts.Clear();
  masses.Clear();
  __syncthreads();
  const OwnRow own(args);
  if (!own.present()) return;
  if (blockIdx.x == 0) return SummariseRow(own);
  if (own.greedy() || (!own.cuts_by_count() && !own.cuts_by_mass())) return;
  own.ForEachShare(blockIdx.x - 1, gridDim.x - 1, [&](const Share& share) {
#pragma unroll
    for (const auto [token, distance] : share) {
      if (distance == kTooFar) continue;
      if (own.cuts_by_count()) counts.Add(distance >> kBinShift, 1);
      if (own.cuts_by_mass()) masses.Add(distance >> kBinShift, Mass(distance));
    }
  });
  __syncthreads();
  if (own.cuts_by_count()) counts.AddTo(own.tally.counts);
  if (own.cuts_by_mass()) masses.AddTo(own.tally.masses);
}

__device__ float UniformOf(const OwnRow& own, int token) {
  return Uniform(own.slot.sampling.seed, own.row.position, token);
}

__device__ Ranking NoisyRank(const OwnRow& own, Candidate candidate) {
  return Rank(NoisyScore(candidate.distance, UniformOf(own, candidate.token)), candidate.token);
}

// Never below NoisyScore(), since u < -log(1 - u), and far cheaper.
__device__ float NoisyScoreBound(uint32_t distance, float uniform) {
  constexpr float kMoreThanRounding = 0.01f;
  return kMoreThanRounding - static_cast<float>(distance) / kDistancePerNat - __logf(uniform);
}

// Enters this block's tokens for the row's `drawn` and `challenger`.
__device__ void Compete(const OwnRow& own, const Cut& cut) {
  const uint32_t limit = min(cut.doubt().high, MinPDistance(own.slot.sampling.min_p));
  // The best token is always kept, so few others need their noise worked out in full.
  Ranking drawn = NoisyRank(own, {RankedId(__ldcg(&own.tally.best)), 0});
  Ranking challenger = 0;
  own.ForEachShare(blockIdx.x, gridDim.x, [&](const Share& share) {
    const float to_beat = RankedScore(drawn);
    const auto may_win = [&](Candidate candidate) -> bool {
      const float bound = NoisyScoreBound(candidate.distance, UniformOf(own, candidate.token));
      return (candidate.distance <= limit) & (bound >= to_beat);
    };
    uint32_t nearest = kTooFar;
#pragma unroll
    for (const Candidate& candidate : share) nearest = min(nearest, candidate.distance);
    if (nearest <= limit) {
      ForEachThat(share, may_win, [&](Candidate candidate) {
        const Ranking ranking = NoisyRank(own, candidate);
        const bool sure = candidate.distance <= cut.doubt().low;
        drawn = max(drawn, sure ? ranking : 0);
        challenger = max(challenger, sure ? 0 : ranking);
      });
    }
    cut.List(share);
    drawn = ReduceLanes(drawn, Greater{});
  });
  if (challenger > drawn) atomicMax(&own.tally.challenger, challenger);
  drawn = ReduceBlock<kThreads>(drawn, Greater{});
  if (threadIdx.x == 0) atomicMax(&own.tally.drawn, drawn);
}

// The exact cut matters only if a doubtful token would win, which few do.
__device__ int Winner(const OwnRow& own, Cut& cut) {
  Ranking drawn = __ldcg(&own.tally.drawn);
  if (__ldcg(&own.tally.challenger) < drawn) return RankedId(drawn);
  const uint32_t limit = min(cut.Find(), MinPDistance(own.slot.sampling.min_p));
  cut.ForEachIn({cut.doubt().low, limit},
                [&](Candidate candidate) { drawn = max(drawn, NoisyRank(own, candidate)); });
  return RankedId(ReduceBlock<kThreads>(drawn, Greater{}));
}

// Tells the host, and moves the row on.
__device__ void Report(const OwnRow& own, int token) {
  const SamplerArgs& args = own.args;
  const int index = blockIdx.y;
  const RowSummary& joined = own.tally.summary;
  const RowSummary summary{__ldcg(&joined.highest), __ldcg(&joined.log_sum),
                           __ldcg(&joined.not_finite)};
  const float logit = __ldcg(args.logits[index] + token);
  const bool ends_slot = index + 1 == args.tokens || args.rows[index + 1].slot != own.row.slot;
  const uint64_t began = __ldcg(&args.slots->step_began);
  StepResults& results = own.results();

  results.rows[index].chosen = {token, LogProbability(logit, summary)};
  results.rows[index].finite = !summary.not_finite;
  if (index == 0) results.nanoseconds = Nanoseconds() - began;
  if (ends_slot) args.slots->last_sampled[own.row.slot] = token;
  args.rows[index].position = own.row.position + 1;
  args.rows[index].token = kLastSampled;
}

__device__ void Reset(RowTally& tally) {
  __syncthreads();
  for (int i = threadIdx.x; i < kBins; i += kThreads) tally.counts[i] = tally.masses[i] = 0;
  if (threadIdx.x == 0) tally.best = tally.drawn = tally.challenger = tally.doubtful = 0;
}

__global__ void __launch_bounds__(kThreads, kBlocks)
    Draw(const __grid_constant__ SamplerArgs args) {
  __shared__ Histogram counts, masses;
  const OwnRow own(args);
  if (!own.present()) return;
  int token;
  if (own.greedy()) {
    if (!ArriveLast(&own.tally.arrivals, gridDim.x)) return;
    token = RankedId(__ldcg(&own.tally.best));
  } else {
    Cut cut(own, counts, masses);
    Compete(own, cut);
    if (!ArriveLast(&own.tally.arrivals, gridDim.x)) return;
    token = Winner(own, cut);
  }
  if (threadIdx.x == 0) Report(own, token);
  Reset(own.tally);
}

}  // namespace glyd::cuda
