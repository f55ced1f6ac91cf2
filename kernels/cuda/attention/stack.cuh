// A warp's 16 queries in the kernels that have many, from their preparation to their output.
#pragma once

#include "kernels/cuda/attention/pages.cuh"
#include "kernels/cuda/attention/queries.cuh"

namespace glyd::cuda {

// Lane 4g + q has queries g and g + 8, and dimensions 2q and 2q + 1 of every eight.
template <int kSize>
class Stack {
 public:
  static constexpr int kSums = kSize / 2;

  // It may have no queries. They go, as bf16, into panels of the warp's own shared memory.
  __device__ Stack(const AttentionArgs& args, const Queries& queries, uint8_t* memory,
                   int panel_bytes = kStackPanelBytes)
      : memory_(memory),
        panel_bytes_(panel_bytes),
        first_position_(queries.Position(0)),
        positions_{queries.Position(Lane() / 4), queries.Position(Lane() / 4 + 8)} {
    constexpr int kBatch = kSize <= 128 ? 4 : 2;
    constexpr int kTogether = kLanes / kHeadLanes * kBatch;
#pragma unroll 1
    for (int done = 0; done < kStackQueries; done += kTogether) {
      const int first = done + Lane() / kHeadLanes * kBatch;
      const auto head_of = [&](int h) { return queries.HeadOf(first + h); };
      PrepareHeads<kSize, kBatch>(args, head_of, [&](int h, int dimension, auto bits) {
        StoreBits(At(first + h, dimension), bits);
      });
    }
    __syncwarp();
  }

  // Of 16 dimensions.
  __device__ void LoadOperand(int step, uint32_t (&operand)[4]) const {
    LoadMatrices(operand, At(Lane() % 16, 16 * step + Lane() / 16 * 8));
  }

  __device__ void BeginSplit() {
    tallies[0] = tallies[1] = {};
#pragma unroll
    for (int i = 0; i < kSums; ++i) sums[i] = 0;
  }

  // Turns the scores of the page at `start` into weights, and fades the sums to match.
  __device__ void WeighPage(const AttentionArgs& args, int start, bool first_in_split,
                            Scores& scores, WeightOperands& weights) {
    HideUnseen(args, start, scores);
    if (!first_in_split && WeighAtSameLevels(tallies, scores, ScoreScale(args), weights)) return;
    float fades[2];
#pragma unroll
    for (int half = 0; half < 2; ++half)
      fades[half] = Weigh(tallies[half], scores, half, ScoreScale(args));
    ToOperands(scores, weights);
    if (first_in_split) return;
#pragma unroll
    for (int i = 0; i < kSums; ++i) sums[i] *= fades[i % 4 / 2];
  }

  // Folds the split into `all`, and its sums into those of the earlier splits, of which
  // `earlier(i)` holds 4i to 4i + 3. After the last split, the result is in `sums` instead.
  template <class Earlier>
  __device__ void FoldSplit(Tally (&all)[2], bool first, bool last, Earlier earlier) {
    const Blend blends[2] = {Fold(all[0], EndSplit(tallies[0])),
                             Fold(all[1], EndSplit(tallies[1]))};
    const auto keep = [&](int i) {
      if (!last) earlier(i) = {sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]};
    };
    if (first) {
#pragma unroll
      for (int i = 0; i < kSums / 4; ++i) keep(i);
      return;
    }
#pragma unroll
    for (int i = 0; i < kSums / 4; ++i) {
      const float4 before = earlier(i);
      float* own = &sums[4 * i];
      own[0] = blends[0](before.x, own[0]), own[1] = blends[0](before.y, own[1]);
      own[2] = blends[1](before.z, own[2]), own[3] = blends[1](before.w, own[3]);
      keep(i);
    }
  }

  // The sums pass through shared memory, so that a head's output is written in whole lines.
  __device__ void Store(const AttentionArgs& args, const Queries& queries,
                        const Tally (&all)[2]) const {
    __syncwarp();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float scale = Normaliser(all[half]);
#pragma unroll
      for (int piece = 0; piece < kSize / 8; ++piece) {
        const float* pair = &sums[InHalf(half, 2 * piece)];
        StoreBits(At(Lane() / 4 + 8 * half, 8 * piece) + Lane() % 4 * 4,
                  ToBf16Pair(pair[0] * scale, pair[1] * scale));
      }
    }
    __syncwarp();
    if (args.shape.size % 8 == 0) {
      CopyOut<uint4>(args, queries);
    } else {
      CopyOut<uint32_t>(args, queries);
    }
  }

  float sums[kSums];
  Tally tallies[2];

 private:
  __device__ uint8_t* At(unsigned query, unsigned dimension) const {
    return memory_ + DimensionInPanels(query, dimension, panel_bytes_);
  }

  __device__ void HideUnseen(const AttentionArgs& args, int start, Scores& scores) const {
    const auto hide = [&](auto unseen) {
      const int own_start = start + Lane() % 4 * 2;
      const int distances[2] = {positions_[0] - own_start, positions_[1] - own_start};
#pragma unroll
      for (int i = 0; i < kPagePositions / 2; ++i) {
        if (unseen(distances[i % 4 / 2], i / 4 * 8 + i % 2)) scores[i] = -INFINITY;
      }
    };
    if (start + kPagePositions - 1 > first_position_) {
      hide([](int distance, int key) { return distance < key; });
    }
    // The stack's queries are less than kStackQueries positions apart.
    if (args.window > 0 && first_position_ + kStackQueries - args.window > start) {
      hide([&](int distance, int key) { return distance - args.window >= key; });
    }
  }

  // Eight lanes take a query.
  template <class Bits>
  __device__ void CopyOut(const AttentionArgs& args, const Queries& queries) const {
    constexpr int kValues = sizeof(Bits) / sizeof(Bf16);
#pragma unroll
    for (int first = 0; first < kStackQueries; first += 4) {
      const int row = first + Lane() / 8;
      const Head head = queries.HeadOf(row);
      Bf16* out = args.out[head.token] + head.index * args.shape.size;
#pragma unroll(kValues == 8 ? kSize / 64 : 1)
      for (int done = 0; done < kSize; done += 8 * kValues) {
        const int dimension = done + Lane() % 8 * kValues;
        if (row >= queries.count || dimension >= args.shape.size) continue;
        StoreBits(out + dimension, *reinterpret_cast<const Bits*>(At(row, dimension)));
      }
    }
  }

  uint8_t* const memory_;
  const int panel_bytes_;
  const int first_position_;
  const int positions_[2];  // the lane's
};

}  // namespace glyd::cuda
