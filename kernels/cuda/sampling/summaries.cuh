// Log-probabilities and the likeliest tokens: each slice of logits is summarised, and then the row.
#pragma once

#include "kernels/cuda/sampling/slices.cuh"

namespace glyd::cuda {

__device__ inline float RelativeExp(float value, float highest) {
  return value == highest ? 1.0f : __expf(value - highest);
}

__device__ inline float LogProbability(float logit, const RowSummary& summary) {
  return fmaxf(logit, -INFINITY) - summary.highest - summary.log_sum;
}

// Calls `take(i, ranking)` with the block's `count` greatest rankings in turn, or 0 where they run
// out. `greatest_below(bound)` gives this thread's.
template <class GreatestBelow, class Take>
__device__ inline void TakeGreatest(int count, GreatestBelow greatest_below, Take take) {
  Ranking bound = ~Ranking{0};
  for (int i = 0; i < count; ++i) {
    bound = ReduceBlock<kSamplerThreads>(greatest_below(bound), Greater{});
    if (threadIdx.x == 0) take(i, bound);
  }
}

__device__ inline void SummariseSlice(const OwnRow& own, const Slice& logits, float highest) {
  const int vocabulary = own.args.vocabulary;
  SliceSummary& summary = own.args.summaries[blockIdx.y][logits.index];
  float sum = 0;
  int not_finite = 0;
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    const float logit = logits.scores[i];
    sum += logit == -INFINITY ? 0.0f : RelativeExp(logit, highest);
    not_finite |= logits.token(i) < vocabulary && isinf(logit);
  }
  sum = ReduceBlock<kSamplerThreads>(sum, Plus{});
  not_finite = __syncthreads_or(not_finite);
  if (threadIdx.x == 0) {
    summary.highest = highest, summary.exponentials = sum, summary.not_finite = not_finite;
  }
  TakeGreatest(
      own.slot.sampling.alternatives,
      [&](Ranking bound) {
        Ranking greatest = 0;
#pragma unroll
        for (int i = 0; i < kPerThread; ++i) {
          const Ranking ranking = Rank(logits.scores[i], logits.token(i));
          if (logits.token(i) < vocabulary && ranking < bound) greatest = max(greatest, ranking);
        }
        return greatest;
      },
      [&](int i, Ranking ranking) { summary.likeliest[i] = ranking; });
}

// Also gives the host the row's alternatives.
__device__ inline void SummariseRow(const OwnRow& own) {
  const SliceSummary* summaries = own.args.summaries[blockIdx.y];
  const int slices = own.args.summaries.stride;
  float highest = -INFINITY;
  for (int i = threadIdx.x; i < slices; i += kSamplerThreads)
    highest = fmaxf(highest, __ldcg(&summaries[i].highest));
  highest = ReduceBlock<kSamplerThreads>(highest, Greater{});
  float sum = 0;
  int not_finite = 0;
  for (int i = threadIdx.x; i < slices; i += kSamplerThreads) {
    not_finite |= __ldcg(&summaries[i].not_finite);
    sum += __ldcg(&summaries[i].exponentials) * RelativeExp(__ldcg(&summaries[i].highest), highest);
  }
  const RowSummary summary{highest, logf(ReduceBlock<kSamplerThreads>(sum, Plus{})),
                           __syncthreads_or(not_finite)};
  if (threadIdx.x == 0) own.tally.summary = summary;

  const int count = min(own.slot.sampling.alternatives, own.args.vocabulary);
  TakeGreatest(
      count,
      [&](Ranking bound) {
        Ranking greatest = 0;
        for (int i = threadIdx.x; i < slices * count; i += kSamplerThreads) {
          const Ranking ranking = __ldcg(&summaries[i / count].likeliest[i % count]);
          if (ranking < bound) greatest = max(greatest, ranking);
        }
        return greatest;
      },
      [&](int i, Ranking ranking) {
        own.results().rows[blockIdx.y].alternatives[i] = {
            RankedId(ranking), LogProbability(RankedScore(ranking), summary)};
      });
}

}  // namespace glyd::cuda
