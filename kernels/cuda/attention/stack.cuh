// A warp's 16 queries in the kernels that have many, from their preparation to their output.
#pragma once

#include "kernels/cuda/attention/gates.cuh"
#include "kernels/cuda/attention/pages.cuh"
#include "kernels/cuda/attention/queries.cuh"

namespace glyd::cuda {

// Lane 4g + q has queries g and g + 8, and dimensions 2q and 2q + 1 of every eight in a slice.
template <int kSize>
class Stack {
 public:
  static constexpr int kSlice = kSliceSize<kSize>;
  static constexpr int kSums = kSlice / 2;

  // It may have no queries. They go, as bf16, into panels of the warp's own shared memory.
  __device__ Stack(const AttentionArgs& args, const Queries& queries, uint8_t* memory,
                   int panel_bytes = kStackPanelBytes)
      : memory_(memory),
        panel_bytes_(panel_bytes),
        first_position_(queries.Position(0)),
        run_last_(queries.run_last()),
        positions_{queries.Position(Lane() / 4), queries.Position(Lane() / 4 + 8)} {
    if constexpr (kSize > 128) Prefetch(args, queries);
    constexpr int kBatch = kSize <= 128 ? 4 : 2;
    constexpr int kTogether = kLanes / kHeadLanes<kSize> * kBatch;
#pragma unroll 1
    for (int done = 0; done < kStackQueries; done += kTogether) {
      const int first = done + Lane() / kHeadLanes<kSize> * kBatch;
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

  template <int kBand>
  __device__ auto& SumsOfBand(int band) {
    return reinterpret_cast<float(&)[kBand / 2]>(sums[band * kBand / 2]);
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
  __device__ void Store(const AttentionArgs& args, const Queries& queries, const Tally (&all)[2],
                        int slice = 0) {
    if (kHasEveryForm<kSize> && args.gates.data != nullptr) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        ApplyGates(args, queries.HeadOf(Lane() / 4 + 8 * half), slice, sums, half);
      }
    }
    __syncwarp();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float scale = Normaliser(all[half]);
#pragma unroll
      for (int piece = 0; piece < kSlice / 8; ++piece) {
        const float* pair = &sums[InHalf(half, 2 * piece)];
        StoreBits(At(Lane() / 4 + 8 * half, 8 * piece) + Lane() % 4 * 4,
                  ToBf16Pair(pair[0] * scale, pair[1] * scale));
      }
    }
    __syncwarp();
    if (args.shape.size % 8 == 0) {
      CopyOut<uint4>(args, queries, slice);
    } else {
      CopyOut<uint32_t>(args, queries, slice);
    }
  }

  float sums[kSums];
  Tally tallies[2];

 private:
  __device__ uint8_t* At(unsigned query, unsigned dimension) const {
    return memory_ + DimensionInPanels(query, dimension, panel_bytes_);
  }

  // A long prompt's queries and gates have left L2, and registers have room for few at a time.
  __device__ static void Prefetch(const AttentionArgs& args, const Queries& queries) {
    constexpr int kLineFloats = 128 / sizeof(float);
    const Head head = queries.HeadOf(Lane() / 2);
    for (int i = Lane() % 2 * kLineFloats; i < args.shape.size; i += 2 * kLineFloats) {
      const int column = head.index * args.shape.size + i;
      PrefetchToL2(args.qkv[head.token] + column);
      if (args.gates.data != nullptr) PrefetchToL2(args.gates[head.token] + column);
    }
  }

  __device__ void HideUnseen(const AttentionArgs& args, int start, Scores& scores) const {
    // `edge` gives a position for each query, which `unseen` gets as an index into the lane's keys.
    const auto hide = [&](auto edge, auto unseen) {
      const int own_start = start + Lane() % 4 * 2;
      const int edges[2] = {edge(positions_[0]) - own_start, edge(positions_[1]) - own_start};
#pragma unroll
      for (int i = 0; i < kPagePositions / 2; ++i) {
        if (unseen(i / 4 * 8 + i % 2, edges[i % 4 / 2])) scores[i] = -INFINITY;
      }
    };
    const auto last_seen = [&](int position) { return LastSeen(args, position, run_last_); };
    if (start + kPagePositions - 1 > last_seen(first_position_)) {
      hide(last_seen, [](int key, int last) { return key > last; });
    }
    // The stack's queries are less than kStackQueries positions apart.
    if (args.window > 0 && first_position_ + kStackQueries - args.window > start) {
      hide([&](int position) { return position - args.window; },
           [](int key, int last_hidden) { return key <= last_hidden; });
    }
  }

  // Eight lanes take a query.
  template <class Bits>
  __device__ void CopyOut(const AttentionArgs& args, const Queries& queries, int slice) const {
    constexpr int kValues = sizeof(Bits) / sizeof(Bf16);
#pragma unroll
    for (int first = 0; first < kStackQueries; first += 4) {
      const int row = first + Lane() / 8;
      const Head head = queries.HeadOf(row);
      Bf16* out = args.out[head.token] + head.index * args.shape.size + slice;
#pragma unroll(kValues == 8 ? kSlice / 64 : 1)
      for (int done = 0; done < kSlice; done += 8 * kValues) {
        const int dimension = done + Lane() % 8 * kValues;
        if (row >= queries.count || slice + dimension >= args.shape.size) continue;
        StoreBits(out + dimension, *reinterpret_cast<const Bits*>(At(row, dimension)));
      }
    }
  }

  uint8_t* const memory_;
  const int panel_bytes_;
  const int first_position_;
  const int run_last_;
  const int positions_[2];  // the lane's
};

// A lane's sums of the earlier splits, for Stack::FoldSplit(). Those of large heads do not fit in
// registers. An index that the compiler cannot see puts them in local memory, so that it spills
// nothing that every page needs.
template <int kSize>
__device__ inline auto EarlierSums(float4 (&sums)[Stack<kSize>::kSums / 4]) {
  return [first = sums + (kSize > 128 ? Opaque(0) : 0)](int i) -> float4& { return first[i]; };
}

}  // namespace glyd::cuda
