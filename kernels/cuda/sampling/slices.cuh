// How a sampler's block walks over its row of scores, and ranks them.
#pragma once

#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/sampling/sampler_kernels.h"

namespace glyd::cuda {

inline constexpr int kPerThread = kSliceTokens / kSamplerThreads;

__device__ inline Ranking Rank(float score, int token) {
  const uint32_t bits = __float_as_uint(score + 0.0f);  // minus zero equals zero
  return Ranking{bits ^ (bits >> 31 ? 0xffffffff : 0x80000000)} << 32 | ~uint32_t(token);
}
__device__ inline int RankedId(Ranking ranking) { return ~uint32_t(ranking); }
__device__ inline float RankedScore(Ranking ranking) {
  const uint32_t bits = ranking >> 32;
  return __uint_as_float(bits ^ (bits >> 31 ? 0x80000000 : 0xffffffff));
}

// A thread's share of a slice. NaN, and what lies past the vocabulary, count as minus infinity.
struct Slice {
  __device__ int token(int i) const {
    return index * kSliceTokens + i * kSamplerThreads + threadIdx.x;
  }
  __device__ float Highest() const {
    float highest = -INFINITY;
#pragma unroll
    for (const float score : scores) highest = fmaxf(highest, score);
    return ReduceBlock<kSamplerThreads>(highest, Greater{});
  }

  int index;
  float scores[kPerThread];
};

// Calls `visit(slice)` for every `stride`th slice from `first` on, while the next one is loading.
template <class Visit>
__device__ inline void ForEachSlice(const float* row, int vocabulary, int first, int stride,
                                    Visit visit) {
  const auto load = [&](int index) {
    Slice slice{index};
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      const float* own = row + slice.token(0);
      slice.scores[i] = slice.token(i) < vocabulary ? __ldcg(own + i * kSamplerThreads) : -INFINITY;
    }
    return slice;
  };
  for (Slice next = load(first); next.index * kSliceTokens < vocabulary;) {
    Slice slice = next;
#pragma unroll
    for (float& score : slice.scores) score = fmaxf(score, -INFINITY);
    next = load(slice.index + stride);
    visit(slice);
  }
}

using Share = Candidate[kPerThread];

// Calls `visit(candidate)` for those that pass `test`. Few do, so a warp goes round only as often
// as its busiest lane, and `visit` is compiled once.
template <class Test, class Visit>
__device__ inline void ForEachThat(const Share& share, Test test, Visit visit) {
  uint32_t passed = 0;
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) passed |= uint32_t{test(share[i])} << i;
#pragma unroll 1
  for (; passed != 0; passed &= passed - 1) {
    Candidate first{};
#pragma unroll
    for (int i = kPerThread - 1; i >= 0; --i) first = passed >> i & 1 ? share[i] : first;
    visit(first);
  }
}

// A block's row. Rows and samplers change only once a step has ended, so they are read early.
struct OwnRow {
  __device__ explicit OwnRow(const SamplerArgs& args)
      : args(args), row(args.rows[blockIdx.y]), tally(args.tallies[blockIdx.y]) {
    LetNextKernelStart();
    if (present()) slot = args.slots->samplers[row.slot];
    AwaitEarlierKernels();
  }

  __device__ bool present() const { return row.slot != kNoSlot; }
  __device__ bool greedy() const { return slot.sampling.temperature == 0; }
  __device__ bool cuts_by_count() const { return slot.sampling.top_k != 0; }
  __device__ bool cuts_by_mass() const { return slot.sampling.top_p < 1; }
  __device__ bool shifts_scores() const { return slot.history != nullptr || slot.bias_count > 0; }
  __device__ bool has_own_scores() const { return shifts_scores() || slot.mask != nullptr; }

  // Once Score has counted this step.
  __device__ StepResults& results() const {
    return args.results[(__ldcg(&args.slots->steps_sampled) - 1) % kMaxPending];
  }

  // Calls `visit(share)` with the thread's share of each slice, once Score has ended.
  template <class Visit>
  __device__ void ForEachShare(int first, int stride, Visit visit) const {
    const float best = RankedScore(__ldcg(&tally.best));
    const float* scores = (has_own_scores() ? args.scores : args.logits)[blockIdx.y];
    ForEachSlice(scores, args.vocabulary, first, stride, [&](const Slice& slice) {
      Share share;
#pragma unroll
      for (int i = 0; i < kPerThread; ++i) {
        const uint32_t distance = Distance(slice.scores[i], best, slot.sampling.temperature);
        share[i] = {slice.token(i), slice.token(i) < args.vocabulary ? distance : kTooFar};
      }
      visit(share);
    });
  }

  const SamplerArgs& args;
  Row row;
  RowTally& tally;
  SlotSampler slot;
};

}  // namespace glyd::cuda
