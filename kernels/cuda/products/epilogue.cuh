// The one copy of an epilogue's arithmetic, so that every kernel gives the same bits.
#pragma once

#include "kernels/base/norm.h"
#include "kernels/cuda/activations.cuh"
#include "kernels/cuda/products/epilogue.h"
#include "kernels/cuda/reduce.cuh"
#include "kernels/layouts/layout.h"

namespace glyd::cuda {

__device__ inline float4 operator+(float4 a, float4 b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

__device__ inline float4 LoadQuad(const float* values) {
  return __ldcg(reinterpret_cast<const float4*>(values));
}

__device__ inline float Squares(float4 y) {
  return fmaf(y.x, y.x, y.y * y.y) + fmaf(y.z, y.z, y.w * y.w);
}

// From two pairs of bf16.
__device__ inline float4 Widen(uint2 pairs) {
  return {__uint_as_float(pairs.x << 16), __uint_as_float(pairs.x & 0xffff0000),
          __uint_as_float(pairs.y << 16), __uint_as_float(pairs.y & 0xffff0000)};
}

// Works a token's scale out with a whole warp, which can do other work while the loads are out.
class PendingScale {
 public:
  PendingScale() = default;
  __device__ PendingScale(const InputNorm& norm, int token) { LoadBatch(norm, token, 0); }

  __device__ float Finish(const InputNorm& norm, int token) {
    if (norm.squares.data == nullptr) return 1;
    float sum = 0;
#pragma unroll 1
    for (int next = kBatch * kLanes;; next += kBatch * kLanes) {
#pragma unroll
      for (const float square : squares_) sum += square;
      if (next >= norm.squares.stride) break;
      LoadBatch(norm, token, next);
    }
    return rsqrtf(MeanSquare(ReduceLanes(sum, Plus{}), norm.width, norm.epsilon));
  }

 private:
  static constexpr int kBatch = 8;

  __device__ void LoadBatch(const InputNorm& norm, int token, int first) {
    const float* own = norm.squares[token] + first + Lane();
    // Or else the compiler would work each load's address out from the start.
    asm("" : "+l"(own));
    const int left = norm.squares.stride - first - Lane();
#pragma unroll
    for (int i = 0; i < kBatch; ++i)
      squares_[i] = i * kLanes < left ? __ldcg(own + i * kLanes) : 0.0f;
  }

  float squares_[kBatch];
};

// A whole warp calls it.
__device__ inline float NormScale(const InputNorm& norm, int token) {
  return PendingScale(norm, token).Finish(norm, token);
}

// Calls `use<kKind>()`.
template <class Use>
__device__ inline void WithKind(const Epilogue& epilogue, Use use) {
  if (epilogue.kind == Epilogue::kGate) {
    use.template operator()<Epilogue::kGate>();
  } else if (epilogue.kind == Epilogue::kResidual) {
    use.template operator()<Epilogue::kResidual>();
  } else {
    use.template operator()<Epilogue::kStore>();
  }
}

// A thread finishes four rows of one token, and four neighbouring lanes a strip. What it needs from
// memory is loaded apart, so that it can be asked for early.
class QuadFinisher {
 public:
  QuadFinisher() = default;
  __device__ QuadFinisher(const Epilogue& epilogue, int row) : row_(row) {
    if (epilogue.bias != nullptr) bias_ = LoadQuad(epilogue.bias + row);
    if (epilogue.next_norm != nullptr) next_norm_ = LoadQuad(epilogue.next_norm + row);
  }

  __device__ float4 LoadResidual(const Epilogue& epilogue, int token) const {
    return epilogue.kind == Epilogue::kResidual ? LoadQuad(epilogue.values[token] + row_)
                                                : float4{};
  }

  __device__ void Finish(const Epilogue& epilogue, int token, float4 sums, float scale,
                         float4 residual) const {
    WithKind(epilogue, [&]<Epilogue::Kind kKind> {
      FinishAs<kKind>(epilogue, token, sums, scale, residual, 0xfU << (Lane() & ~3), true);
    });
  }

  // All of `lanes` call it, which is fastest for a whole warp. Those not `kept` store nothing.
  template <Epilogue::Kind kKind>
  __device__ void FinishAs(const Epilogue& epilogue, int token, float4 sums, float scale,
                           float4 residual, unsigned lanes, bool kept) const {
    const auto output = [&](int i, float sum, float bias) {
      return row_ + i < epilogue.rows ? fmaf(sum, scale, bias) * epilogue.multiplier : 0.0f;
    };
    float4 y = {output(0, sums.x, bias_.x), output(1, sums.y, bias_.y), output(2, sums.z, bias_.z),
                output(3, sums.w, bias_.w)};
    if constexpr (kKind == Epilogue::kGate) {
      StoreIf(
          kept, epilogue.next[token] + row_ / 2,
          ToBf16Pair(SiluOrGelu(y.x, epilogue.gelu) * y.y, SiluOrGelu(y.z, epilogue.gelu) * y.w));
    } else {
      if constexpr (kKind == Epilogue::kResidual) {
        y = y + residual;
        StoreIf(kept, epilogue.next[token] + row_,
                uint2{ToBf16Pair(y.x * next_norm_.x, y.y * next_norm_.y),
                      ToBf16Pair(y.z * next_norm_.z, y.w * next_norm_.w)});
        StoreIf(kept && Lane() % 4 == 0, epilogue.next_squares[token] + row_ / kTileRows,
                __float_as_uint(ReduceLanes<1, 4>(Squares(y), Plus{}, lanes)));
      }
      StoreIf(kept, epilogue.values[token] + row_, y);
    }
  }

 private:
  int row_ = 0;
  float4 bias_ = {};
  float4 next_norm_ = {1, 1, 1, 1};
};

}  // namespace glyd::cuda
