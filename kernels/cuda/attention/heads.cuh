// What both attention kernels do to a head between the q/k/v product and the scores.
#pragma once

#include "kernels/base/norm.h"
#include "kernels/cuda/attention/attention_kernels.h"
#include "kernels/cuda/reduce.cuh"

namespace glyd::cuda {

inline constexpr float kLog2E = 1.4426950408889634f;

// The first position that `position` attends to.
__device__ inline int FirstSeen(const AttentionArgs& args, int position) {
  return args.window > 0 ? max(position - args.window + 1, 0) : 0;
}

// Where a position's key stands in its page.
__device__ inline size_t KeyOffset(const AttentionArgs& args, int kv_head, int position) {
  return args.page_offset +
         (kv_head * kPagePositions + position % kPagePositions) * args.shape.stride();
}

// Where a key head or a value head goes in its page. `head` counts through q/k/v's output.
__device__ inline size_t CacheOffset(const AttentionArgs& args, int head, int position) {
  return KeyOffset(args, head - args.shape.heads, position);
}

// A warp norms and rotates a query or a key, or takes a value as it is, and stores stride() values.
template <int kSize>
__device__ inline void PrepareHead(const AttentionArgs& args, int token, int head, Bf16* out) {
  constexpr int kPairs = kSize / 2 / kLanes;
  const HeadShape& shape = args.shape;
  const int half = shape.size / 2;
  const bool is_value = head >= shape.heads + shape.kv_heads;
  const float* norm = is_value ? nullptr : head < shape.heads ? args.query_norm : args.key_norm;
  const float* in = args.qkv[token] + head * shape.size;

  float2 values[kPairs], weights[kPairs], angles[kPairs];
  float squares = 0;
#pragma unroll
  for (int i = 0; i < kPairs; ++i) {
    const int pair = i * kLanes + Lane();
    const bool present = pair < half;
    values[i] = present ? float2{__ldcg(in + pair), __ldcg(in + half + pair)} : float2{};
    weights[i] = present && norm ? float2{norm[pair], norm[half + pair]} : float2{1, 1};
    angles[i] = present && !is_value ? __ldcg(args.angles[token] + pair) : float2{1, 0};
  }
#pragma unroll
  for (const float2& value : values) squares += fmaf(value.x, value.x, value.y * value.y);
  const float scale =
      norm ? rsqrtf(MeanSquare(ReduceLanes(squares, Plus{}), shape.size, args.epsilon)) : 1.0f;
#pragma unroll
  for (int i = 0; i < kPairs; ++i) {
    const int pair = i * kLanes + Lane();
    if (pair >= half) break;
    const float x = values[i].x * scale * weights[i].x;
    const float y = values[i].y * scale * weights[i].y;
    out[pair] = ToDeviceBf16(fmaf(x, angles[i].x, -y * angles[i].y));
    out[half + pair] = ToDeviceBf16(fmaf(y, angles[i].x, x * angles[i].y));
  }
  if (shape.size + Lane() < shape.stride()) out[shape.size + Lane()] = 0;
}

}  // namespace glyd::cuda
