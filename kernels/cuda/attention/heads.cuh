// What every attention kernel does to a head between the q/k/v product and the scores.
#pragma once

#include "kernels/base/norm.h"
#include "kernels/cuda/attention/attention_kernels.h"
#include "kernels/cuda/reduce.cuh"

namespace glyd::cuda {

struct Head {
  int token;
  int index;  // counts through the queries, the keys and the values
};

// Where a key head or a value head stands in its page, for the page's first position.
__device__ inline size_t CacheOffset(const AttentionArgs& args, int head) {
  return args.page_offset + (head - args.shape.heads) * kPagePositions * args.shape.stride();
}

namespace heads_internal {

// A lane's share of RoPE's pairs. In a head, x is a dimension of the first half and y the same one
// of the second. In an angle they are the cosine and the sine. A head that is kWhole has kSize
// dimensions, and moves four at a time.
template <int kSize, bool kWhole>
struct Pairs {
  static constexpr int kCount = kSize / 2 / kHeadLanes<kSize>;
  static constexpr int kStep = kWhole ? 4 : 1;

  __device__ static int Index(int i) {
    return (i / kStep * kHeadLanes<kSize> + Lane() % kHeadLanes<kSize>)*kStep + i % kStep;
  }

  __device__ explicit Pairs(float absent_x = 0, float absent_y = 0) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) x[i] = absent_x, y[i] = absent_y;
  }

  template <bool kConstant = false>
  __device__ static void LoadFour(const void* from, float& a, float& b, float& c, float& d) {
    const auto* quad = static_cast<const float4*>(from);
    const float4 four = kConstant ? __ldg(quad) : __ldcg(quad);
    a = four.x, b = four.y, c = four.z, d = four.w;
  }

  template <bool kConstant = false>
  __device__ void LoadHalves(const float* head, int half) {
    head += Index(0);
#pragma unroll
    for (int i = 0; i < kCount; i += kStep) {
      if constexpr (kWhole) {
        LoadFour<kConstant>(head + i * kHeadLanes<kSize>, x[i], x[i + 1], x[i + 2], x[i + 3]);
        LoadFour<kConstant>(head + half + i * kHeadLanes<kSize>, y[i], y[i + 1], y[i + 2],
                            y[i + 3]);
      } else if (Index(i) < half) {
        x[i] = __ldcg(head + i * kHeadLanes<kSize>),
        y[i] = __ldcg(head + half + i * kHeadLanes<kSize>);
      }
    }
  }

  __device__ void LoadAngles(const float2* angles, int half) {
    angles += Index(0);
#pragma unroll
    for (int i = 0; i < kCount; i += kStep) {
      if constexpr (kWhole) {
        LoadFour(angles + i * kHeadLanes<kSize>, x[i], y[i], x[i + 1], y[i + 1]);
        LoadFour(angles + i * kHeadLanes<kSize> + 2, x[i + 2], y[i + 2], x[i + 3], y[i + 3]);
      } else if (Index(i) < half) {
        const float2 angle = __ldcg(angles + i * kHeadLanes<kSize>);
        x[i] = angle.x, y[i] = angle.y;
      }
    }
  }

  __device__ float SumOfSquares() const {
    float squares = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) squares = fmaf(x[i], x[i], fmaf(y[i], y[i], squares));
    return ReduceLanes<1, kHeadLanes<kSize>>(squares, Plus{});
  }

  __device__ void ScaleAndRotate(float scale, const Pairs& weights, const Pairs& angles) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const float first = x[i] * scale * weights.x[i], second = y[i] * scale * weights.y[i];
      x[i] = fmaf(first, angles.x[i], -second * angles.y[i]);
      y[i] = fmaf(second, angles.x[i], first * angles.y[i]);
    }
  }

  // The pairs that the head does not have are zeros, and go after its end.
  template <class Put>
  __device__ void Store(int half, Put put) const {
    const auto bits = [](const float* values) {
      if constexpr (kWhole) {
        return uint2{ToBf16Pair(values[0], values[1]), ToBf16Pair(values[2], values[3])};
      } else {
        return ToDeviceBf16(values[0]);
      }
    };
#pragma unroll
    for (int i = 0; i < kCount; i += kStep) {
      const int pair = Index(i);
      put(kWhole || pair < half ? pair : 2 * pair, bits(x + i));
      put(kWhole || pair < half ? half + pair : 2 * pair + 1, bits(y + i));
    }
  }

  float x[kCount], y[kCount];
};

template <int kSize, bool kWhole, int kBatch, class Put>
__device__ inline void Prepare(const AttentionArgs& args, const Head (&heads)[kBatch], Put put) {
  static_assert(kWhole || kBatch == 1);
  const HeadShape& shape = args.shape;
  const int size = kWhole ? kSize : shape.size, half = size / 2;
  const bool queries = heads[0].index < shape.heads;
  const bool values = heads[0].index >= shape.heads + shape.kv_heads;
  const float* norm = values ? nullptr : queries ? args.query_norm : args.key_norm;
  const bool is_normed = values ? kHasEveryForm<kSize> && args.norms_values : norm != nullptr;
  const bool spans_heads = !kWhole && norm != nullptr && args.norm_scales.data != nullptr;
  const int missing_heads =
      kHasEveryForm<kSize> && values && args.values_are_keys ? shape.kv_heads : 0;

  Pairs<kSize, kWhole> pairs[kBatch], weights(1, 1), angles(1, 0);
#pragma unroll
  for (int h = 0; h < kBatch; ++h) {
    pairs[h].LoadHalves(args.qkv[heads[h].token] + (heads[h].index - missing_heads) * size, half);
  }
  if (spans_heads) norm += (heads[0].index - (queries ? 0 : shape.heads)) * size;
  if (norm != nullptr) weights.template LoadHalves<true>(norm, half);
  const float share = kWhole ? 1.0f / kSize : __fdividef(1, size);
#pragma unroll
  for (int h = 0; h < kBatch; ++h) {
    if (!values && (h == 0 || heads[h].token != heads[h - 1].token)) {
      angles.LoadAngles(args.angles[heads[h].token], half);
    }
    float scale = rsqrtf(MeanSquare(pairs[h].SumOfSquares() * share, 1, args.epsilon));
    if (spans_heads) scale = __ldcg(args.norm_scales[heads[h].token] + (queries ? 0 : 1));
    pairs[h].ScaleAndRotate(is_normed ? scale : 1, weights, angles);
    pairs[h].Store(half, [&](int dimension, auto bits) { put(h, dimension, bits); });
  }
}

}  // namespace heads_internal

// Norms heads, and rotates those that are queries or keys. A whole warp calls it, and each
// kHeadLanes of its lanes have the same batch, whose heads are all of one of those kinds.
// `put(h, dimension, bits)` gets all kSize dimensions of `head_of(h)`, one or four at a time.
template <int kSize, int kBatch = 1, class HeadOf, class Put>
__device__ inline void PrepareHeads(const AttentionArgs& args, HeadOf head_of, Put put) {
  if (__builtin_expect(args.shape.size == kSize && args.norm_scales.data == nullptr &&
                           args.angles.stride % 2 == 0 &&
                           reinterpret_cast<uintptr_t>(args.angles.data) % sizeof(float4) == 0,
                       1)) {
    Head heads[kBatch];
#pragma unroll
    for (int h = 0; h < kBatch; ++h) heads[h] = head_of(h);
    heads_internal::Prepare<kSize, true>(args, heads, put);
    return;
  }
#pragma unroll 1
  for (int h = 0; h < kBatch; ++h) {
    heads_internal::Prepare<kSize, false>(
        args, {head_of(h)}, [&](int, int dimension, Bf16 bits) { put(h, dimension, bits); });
  }
}

// The norms' weights have long left L2. A block calls it.
__device__ inline void PrefetchNorms(const AttentionArgs& args) {
  const float* norm = threadIdx.x % 2 == 0 ? args.query_norm : args.key_norm;
  const int index = threadIdx.x / 2 * 8;
  if (norm != nullptr && index < args.shape.size) PrefetchToL2(norm + index);
}

template <class Bits>
__device__ inline void StoreBits(void* to, Bits bits) {
  *static_cast<Bits*>(to) = bits;
}

}  // namespace glyd::cuda
