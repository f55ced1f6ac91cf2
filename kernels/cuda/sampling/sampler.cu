// Nothing is sorted. Top-k and top-p each find their cut in the tokens' integer distances, a digit
// a kernel, from histograms whose integer sums do not depend on the order of adding.
#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/sampling/sampler_kernels.h"

namespace glyd::cuda {

constexpr int kThreads = kSamplerThreads;
constexpr int kPerThread = kSliceTokens / kThreads;

__device__ Ranking Rank(float score, int token) {
  const uint32_t bits = __float_as_uint(score + 0.0f);  // minus zero equals zero
  return Ranking{bits ^ (bits >> 31 ? 0xffffffff : 0x80000000)} << 32 | ~uint32_t(token);
}
__device__ int RankedId(Ranking ranking) { return ~uint32_t(ranking); }
__device__ float RankedScore(Ranking ranking) {
  const uint32_t bits = ranking >> 32;
  return __uint_as_float(bits ^ (bits >> 31 ? 0x80000000 : 0xffffffff));
}

__device__ int OwnToken(int i, int slice = blockIdx.x) {
  return slice * kSliceTokens + i * kThreads + threadIdx.x;
}

// NaN, and what lies past the vocabulary, count as minus infinity.
__device__ float LoadScore(const SamplerArgs& args, const float* scores, int token) {
  return token < args.vocabulary ? fmaxf(__ldcg(scores + token), -INFINITY) : -INFINITY;
}

__device__ float RelativeExp(float value, float highest) {
  return value == highest ? 1.0f : __expf(value - highest);
}

// Calls `take(i, ranking)` with the block's `count` greatest rankings in turn, or 0 where they run
// out. `greatest_below(bound)` gives this thread's.
template <class GreatestBelow, class Take>
__device__ void TakeGreatest(int count, GreatestBelow greatest_below, Take take) {
  Ranking bound = ~Ranking{0};
  for (int i = 0; i < count; ++i) {
    bound = ReduceBlock<kThreads>(greatest_below(bound), Greater{});
    if (threadIdx.x == 0) take(i, bound);
  }
}

__device__ Ranking GreatestOwn(const SamplerArgs& args, const float (&scores)[kPerThread],
                               Ranking bound = ~Ranking{0}) {
  Ranking greatest = 0;
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    const Ranking ranking = Rank(scores[i], OwnToken(i));
    if (OwnToken(i) < args.vocabulary && ranking < bound) greatest = max(greatest, ranking);
  }
  return greatest;
}

__device__ void Summarise(const SamplerArgs& args, const float (&logits)[kPerThread],
                          int alternatives) {
  SliceSummary& summary = args.summaries[blockIdx.y][blockIdx.x];
  const float highest = RankedScore(ReduceBlock<kThreads>(GreatestOwn(args, logits), Greater{}));
  float sum = 0;
#pragma unroll
  for (const float logit : logits) sum += logit == -INFINITY ? 0.0f : RelativeExp(logit, highest);
  sum = ReduceBlock<kThreads>(sum, Plus{});
  int not_finite = 0;
#pragma unroll
  for (int i = 0; i < kPerThread; ++i)
    not_finite |= OwnToken(i) < args.vocabulary && isinf(logits[i]);
  not_finite = __syncthreads_or(not_finite);
  if (threadIdx.x == 0) {
    summary.highest = highest, summary.exponentials = sum, summary.not_finite = not_finite;
  }
  TakeGreatest(
      alternatives, [&](Ranking bound) { return GreatestOwn(args, logits, bound); },
      [&](int i, Ranking ranking) { summary.likeliest[i] = ranking; });
}

// The history is counted afresh at each step, so a rewind or a rejected draft leaves nothing to
// undo.
__device__ void Adjust(const SlotSampler& slot, int position, float (&scores)[kPerThread]) {
  __shared__ uint32_t seen[kSliceTokens];  // twice the times in the reply, and 1 for anywhere
  __shared__ float bias[kSliceTokens];
  for (int i = threadIdx.x; i < kSliceTokens; i += kThreads) seen[i] = 0, bias[i] = 0;
  __syncthreads();
  const auto in_slice = [](int token) {
    return token / kSliceTokens == static_cast<int>(blockIdx.x);
  };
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
    const int own = OwnToken(i) % kSliceTokens;
    scores[i] = Penalise(scores[i], slot.sampling, seen[own] & 1, seen[own] / 2) + bias[own];
    scores[i] = fmaxf(scores[i], -INFINITY);
  }
}

// A block's row. Rows and samplers change only once a step has ended, so they are read early.
struct OwnRow {
  __device__ explicit OwnRow(const SamplerArgs& args)
      : row(args.rows[blockIdx.y]), tally(args.tallies[blockIdx.y]) {
    LetNextKernelStart();
    if (present()) slot = args.slots->samplers[row.slot];
    AwaitEarlierKernels();
  }

  __device__ bool present() const { return row.slot != kNoSlot; }

  // Calls `visit(token, distance)` for each of this thread's tokens that no cut has dropped.
  template <class Visit>
  __device__ void ForEachKept(const SamplerArgs& args, Visit visit) const {
    const float best = RankedScore(__ldcg(&tally.best));
    const uint32_t limit = min(kTooFar - __ldcg(&tally.cut), kTooFar - 1);
    for (int slice = blockIdx.x; slice < args.summaries.stride; slice += gridDim.x) {
      float scores[kPerThread];
#pragma unroll
      for (int i = 0; i < kPerThread; ++i) {
        scores[i] = LoadScore(args, args.scores[blockIdx.y], OwnToken(i, slice));
      }
#pragma unroll
      for (int i = 0; i < kPerThread; ++i) {
        const int token = OwnToken(i, slice);
        const uint32_t distance = Distance(scores[i], best, slot.sampling.temperature);
        if (distance <= limit && token < args.vocabulary) visit(token, distance);
      }
    }
  }

  Row row;
  RowTally& tally;
  SlotSampler slot;
};

__global__ void __launch_bounds__(kThreads) Score(const __grid_constant__ SamplerArgs args) {
  const OwnRow own(args);
  if (!own.present()) return;
  float scores[kPerThread];
#pragma unroll
  for (int i = 0; i < kPerThread; ++i)
    scores[i] = LoadScore(args, args.logits[blockIdx.y], OwnToken(i));
  Summarise(args, scores, own.slot.sampling.alternatives);
  if (own.slot.history != nullptr || own.slot.bias_count > 0)
    Adjust(own.slot, own.row.position, scores);
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    const int token = OwnToken(i);
    if (token >= args.vocabulary) break;
    if (own.slot.mask && (own.slot.mask[token / 32] >> token % 32 & 1) == 0) scores[i] = -INFINITY;
    args.scores[blockIdx.y][token] = scores[i];
  }
  const Ranking best = ReduceBlock<kThreads>(GreatestOwn(args, scores), Greater{});
  if (threadIdx.x != 0) return;
  atomicMax(&own.tally.best, best);
  if (blockIdx.x == 0 && blockIdx.y == 0) ++args.slots->steps_sampled;
}

// Finds the digit at which the histogram's running sum reaches what the cut is to keep.
__device__ void ChooseDigit(const CutArgs& args, const OwnRow& own, uint32_t prefix) {
  constexpr int kOwnDigits = kDigitValues / kThreads;
  RowTally& tally = own.tally;
  unsigned long long wanted = __ldcg(&tally.remaining);
  unsigned long long counts[kOwnDigits];
  unsigned long long sum = 0;
#pragma unroll
  for (int i = 0; i < kOwnDigits; ++i)
    sum += counts[i] = __ldcg(&tally.histogram[threadIdx.x * kOwnDigits + i]);
  auto [before, total] = ScanBlock<kThreads>(sum);
  if (args.shift == kFirstShift) {
    const Sampling& sampling = own.slot.sampling;
    wanted = args.by_mass ? NucleusMass(total, sampling.top_p) : min(total, 0ULL + sampling.top_k);
  }
#pragma unroll
  for (int i = 0; i < kOwnDigits; before += counts[i++]) {
    const uint32_t digit = threadIdx.x * kOwnDigits + i;
    tally.histogram[digit] = 0;
    if (before >= wanted || before + counts[i] < wanted) continue;
    const uint32_t found = prefix << kDigitBits | digit;
    tally.remaining = wanted - before;
    tally.prefix = args.shift == 0 ? 0 : found;
    if (args.shift == 0) tally.cut = kTooFar - found;
  }
}

// Shared memory adds 32 bits atomically by itself, but 64 only by trying until it succeeds.
__device__ void AddInHalves(unsigned long long* sum, uint64_t value) {
  auto* halves = reinterpret_cast<uint32_t*>(sum);
  const auto low = static_cast<uint32_t>(value);
  const uint32_t high = static_cast<uint32_t>(value >> 32) + (atomicAdd(halves, low) + low < low);
  if (high != 0) atomicAdd(halves + 1, high);
}

__global__ void __launch_bounds__(kThreads) Cut(const __grid_constant__ CutArgs args) {
  __shared__ unsigned long long histogram[kDigitValues];
  const OwnRow own(args.sampler);
  const Sampling& sampling = own.slot.sampling;
  if (sampling.temperature == 0 || (args.by_mass ? sampling.top_p >= 1 : sampling.top_k == 0))
    return;
  const uint32_t prefix = __ldcg(&own.tally.prefix);
  for (int i = threadIdx.x; i < kDigitValues; i += kThreads) histogram[i] = 0;
  __syncthreads();
  own.ForEachKept(args.sampler, [&](int, uint32_t distance) {
    if (distance >> args.shift >> kDigitBits != prefix) return;
    AddInHalves(&histogram[(distance >> args.shift) % kDigitValues],
                args.by_mass ? Mass(distance) : 1);
  });
  __syncthreads();
  for (int i = threadIdx.x; i < kDigitValues; i += kThreads) {
    if (histogram[i] != 0) atomicAdd(&own.tally.histogram[i], histogram[i]);
  }
  if (ArriveLast(&own.tally.arrivals, gridDim.x)) ChooseDigit(args, own, prefix);
}

__device__ void Report(const SamplerArgs& args, int alternatives, int token, Sampled& out) {
  const SliceSummary* summaries = args.summaries[blockIdx.y];
  const int slices = args.summaries.stride;
  const float logit = LoadScore(args, args.logits[blockIdx.y], token);
  float highest = -INFINITY;
  for (int i = threadIdx.x; i < slices; i += kThreads)
    highest = fmaxf(highest, __ldcg(&summaries[i].highest));
  highest = ReduceBlock<kThreads>(highest, Greater{});
  float sum = 0;
  int not_finite = 0;
  for (int i = threadIdx.x; i < slices; i += kThreads) {
    not_finite |= __ldcg(&summaries[i].not_finite);
    sum += __ldcg(&summaries[i].exponentials) * RelativeExp(__ldcg(&summaries[i].highest), highest);
  }
  const float log_sum = logf(ReduceBlock<kThreads>(sum, Plus{}));
  not_finite = __syncthreads_or(not_finite);
  if (threadIdx.x == 0) out.chosen = {token, logit - highest - log_sum}, out.finite = !not_finite;
  TakeGreatest(
      alternatives,
      [&](Ranking bound) {
        Ranking greatest = 0;
        for (int i = threadIdx.x; i < slices * alternatives; i += kThreads) {
          const Ranking ranking = __ldcg(&summaries[i / alternatives].likeliest[i % alternatives]);
          if (ranking < bound) greatest = max(greatest, ranking);
        }
        return greatest;
      },
      [&](int i, Ranking ranking) {
        out.alternatives[i] = {RankedId(ranking), RankedScore(ranking) - highest - log_sum};
      });
}

__global__ void __launch_bounds__(kThreads) Draw(const __grid_constant__ SamplerArgs args) {
  const OwnRow own(args);
  if (!own.present()) return;
  const Sampling& sampling = own.slot.sampling;
  const bool greedy = sampling.temperature == 0;
  if (!greedy) {
    const uint32_t limit = MinPDistance(sampling.min_p);
    Ranking drawn = 0;
    own.ForEachKept(args, [&](int token, uint32_t distance) {
      if (distance > limit) return;
      drawn = max(drawn, Rank(NoisyScore(distance, sampling.seed, own.row.position, token), token));
    });
    drawn = ReduceBlock<kThreads>(drawn, Greater{});
    if (threadIdx.x == 0) atomicMax(&own.tally.drawn, drawn);
  }
  if (!ArriveLast(&own.tally.arrivals, gridDim.x)) return;

  const int index = blockIdx.y;
  const int token = RankedId(__ldcg(greedy ? &own.tally.best : &own.tally.drawn));
  StepResults& results = args.results[(__ldcg(&args.slots->steps_sampled) - 1) % kMaxPending];
  Report(args, min(sampling.alternatives, args.vocabulary), token, results.rows[index]);
  if (threadIdx.x != 0) return;
  own.tally.best = own.tally.drawn = own.tally.cut = 0;
  if (index + 1 == args.tokens || args.rows[index + 1].slot != own.row.slot) {
    args.slots->last_sampled[own.row.slot] = token;
  }
  args.rows[index].position = own.row.position + 1;
  args.rows[index].token = kLastSampled;
  if (index == 0) results.nanoseconds = Nanoseconds() - __ldcg(&args.slots->step_began);
}

}  // namespace glyd::cuda
