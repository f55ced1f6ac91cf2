// The one order of attention's arithmetic, which gives a query the same bits in every kernel.
//
// A split is begun from nothing, so that a step can give each to a block of its own. Page by page:
//   1. tensor cores score its 64 keys, 16 dimensions at a time; unseen keys get -infinity;
//   2. Weigh() turns the scores into weights, and the sums so far are multiplied by its fade;
//   3. tensor cores add the values times the weights, rounded to bf16, 16 positions at a time.
// Fold() then joins the splits from left to right, and the sums are multiplied by Normaliser().
//
// A page or a split in which a query sees nothing changes no bit, so a kernel may skip it or not.
#pragma once

#include "kernels/cuda/attention/attention_kernels.h"
#include "kernels/cuda/reduce.cuh"

namespace glyd::cuda {

// 16 queries by a page's keys. Lane 4g + q has keys 2q and 2q + 1 of every eight: for query g,
// which is its half 0, and then for query g + 8.
using Scores = float[kPagePositions / 2];

// Where a lane keeps the i-th value of one half, in scores or in sums.
__device__ constexpr int InHalf(int half, int i) { return i / 2 * 4 + 2 * half + i % 2; }

// The weights of a page, as the A operands of 16 positions each.
using WeightOperands = uint32_t[kPagePositions / 16][4];

// Weights are 2 to the power of (a score x ScoreScale() - level). The level rises to a page's
// highest scaled score only if that exceeds it by more than kSlack, so after a split's first page
// it seldom does. bf16 and float32 have the range for that, and lose no precision.
struct Tally {
  static constexpr int kSlack = 20;

  float level = -3e38f;  // finite, so that a page with nothing to see gives no NaN
  float weight = 0;      // within a split, only of the lane's own keys
};

__device__ inline float ScoreScale(const AttentionArgs& args) {
  constexpr float kLog2E = 1.4426950408889634f;
  return args.multiplier * kLog2E;
}

// Returns the fade, which is exactly 1 where the level stays.
__device__ inline float Weigh(Tally& tally, Scores& scores, int half, float scale) {
  const auto score = [&](int i) -> float& { return scores[InHalf(half, i)]; };
  float tops[4];
#pragma unroll
  for (int i = 0; i < 16; ++i) tops[i % 4] = i < 4 ? score(i) : fmaxf(tops[i % 4], score(i));
  const float top = fmaxf(fmaxf(tops[0], tops[1]), fmaxf(tops[2], tops[3]));
  const float highest = ReduceLanes<1, 4>(top, Greater{}) * scale;
  const float level = highest > tally.level + Tally::kSlack ? highest : tally.level;
  const float fade = Exp2(tally.level - level);
  float weight = tally.weight * fade;
#pragma unroll
  for (int i = 0; i < 16; ++i) weight += score(i) = Exp2(fmaf(score(i), scale, -level));
  tally = {level, weight};
  return fade;
}

__device__ inline void ToOperands(const Scores& weights, WeightOperands& operands) {
#pragma unroll
  for (int i = 0; i < kPagePositions / 4; ++i) {
    operands[i / 4][i % 4] = ToBf16Pair(weights[2 * i], weights[2 * i + 1]);
  }
}

// Does what Weigh() and ToOperands() would for both halves, in half the instructions, if the
// weights show that no level in the warp has to rise. Otherwise it returns false and leaves the
// tallies.
__device__ inline bool WeighAtSameLevels(Tally (&tallies)[2], const Scores& scores, float scale,
                                         WeightOperands& operands) {
  float totals[2] = {tallies[0].weight, tallies[1].weight};
  Scores weights;
#pragma unroll
  for (int i = 0; i < kPagePositions / 2; ++i) {
    const int half = i % 4 / 2;
    totals[half] += weights[i] = Exp2(fmaf(scores[i], scale, -tallies[half].level));
  }
  ToOperands(weights, operands);
  constexpr float kSafeWeight = 1 << (Tally::kSlack - 1);
  if (!__all_sync(kAllLanes, totals[0] < kSafeWeight && totals[1] < kSafeWeight)) return false;
  tallies[0].weight = totals[0], tallies[1].weight = totals[1];
  return true;
}

// The tally of a whole split, from those of a query's four lanes.
__device__ inline Tally EndSplit(Tally tally) {
  return {tally.level, ReduceLanes<1, 4>(tally.weight, Plus{})};
}

struct Blend {
  float earlier, later;

  __device__ float operator()(float earlier_sum, float later_sum) const {
    return fmaf(earlier_sum, earlier, later_sum * later);
  }
};

// Raises the level of the earlier splits to that of the next, if that is higher.
__device__ inline Blend BlendOf(float& level, float split_level) {
  const float earlier = level;
  level = fmaxf(earlier, split_level);
  return {Exp2(earlier - level), Exp2(split_level - level)};
}

// The same for a split in each lane, one after another. All get the level after the last.
__device__ inline Blend BlendInLanes(float& level, float split_level) {
  float highest = split_level;  // up to this lane
#pragma unroll
  for (int distance = 1; distance < kLanes; distance *= 2) {
    highest = fmaxf(highest, __shfl_up_sync(kAllLanes, highest, distance));
  }
  const float lower = __shfl_up_sync(kAllLanes, highest, 1);
  float before = Lane() == 0 ? level : fmaxf(level, lower);
  level = fmaxf(level, __shfl_sync(kAllLanes, highest, kLanes - 1));
  return BlendOf(before, split_level);
}

// Adds a split to the tally of the earlier ones, and says how to do the same with their sums.
__device__ inline Blend Fold(Tally& earlier, Tally split) {
  const Blend blend = BlendOf(earlier.level, split.level);
  earlier.weight = blend(earlier.weight, split.weight);
  return blend;
}

__device__ inline float Normaliser(Tally all) { return __frcp_rn(all.weight); }

}  // namespace glyd::cuda
