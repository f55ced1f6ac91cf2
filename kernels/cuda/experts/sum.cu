// Adds up each token's experts in the order of their rank, and then the dense MLP beside them.
#include "kernels/cuda/experts/expert_kernels.h"
#include "kernels/cuda/products/epilogue.cuh"

namespace glyd::cuda {
namespace {

__device__ float4 AddScaled(float4 sum, float4 values, float scale) {
  return {fmaf(values.x, scale, sum.x), fmaf(values.y, scale, sum.y), fmaf(values.z, scale, sum.z),
          fmaf(values.w, scale, sum.w)};
}

__device__ float4 Normed(float4 y, const float* weights, int row, float scale) {
  if (weights == nullptr) return y;
  const float4 weight = LoadQuad(weights + row);
  return {y.x * scale * weight.x, y.y * scale * weight.y, y.z * scale * weight.z,
          y.w * scale * weight.w};
}

// The two terms of one token's sum, four rows at a time. Whole warps call it.
class Terms {
 public:
  __device__ Terms(const ExpertSumArgs& args, int token) : args_(args), token_(token) {
    const Choice* own = args.choices + token * args.shape.chosen;
    const int2 choice = __ldcg(reinterpret_cast<const int2*>(own) + min(Lane(), chosen() - 1));
    expert_ = choice.x;
    weight_ = __int_as_float(choice.y);
    if (args.expert_scales != nullptr) weight_ *= __ldg(args.expert_scales + max(expert_, 0));
  }

  __device__ float4 Experts(int row) const {
    constexpr int kBatch = 8;  // loads that are out together
    float4 sum = {};
#pragma unroll 1
    for (int first = 0; first < chosen(); first += kBatch) {
      float4 results[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        results[i] =
            LoadQuad(args_.results[token_ * chosen() + min(first + i, chosen() - 1)] + row);
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const float weight = __shfl_sync(kAllLanes, weight_, first + i);
        if (first + i < chosen()) sum = AddScaled(sum, results[i], weight);
      }
    }
    return expert_ == kNoExpert ? float4{} : sum;
  }

  __device__ float4 Dense(int row) const {
    return args_.dense.data != nullptr ? LoadQuad(args_.dense[token_] + row) : float4{};
  }

 private:
  __device__ int chosen() const { return args_.shape.chosen; }

  const ExpertSumArgs& args_;
  const int token_;
  int expert_;  // of the rank that is this lane's number
  float weight_;
};

}  // namespace

// Blocks past the last token have no work.
template <bool kNorms>
__global__ void __launch_bounds__(kNorms ? kNormedSumThreads : kSumThreads, kNorms ? 2 : 1)
    SumExperts(const __grid_constant__ ExpertSumArgs args) {
  constexpr int kThreads = kNorms ? kNormedSumThreads : kSumThreads;
  const Epilogue& epilogue = args.epilogue;
  const int blocks = SumBlocksPerToken(epilogue.rows, kNorms);
  const int token = blockIdx.x / blocks, end = RoundUp(epilogue.rows, kTileRows);
  const int first = (blockIdx.x % blocks * kThreads + Warp() * kLanes) * 4;
  const int step = blocks * kThreads * 4;
  const auto own_row = [&](int start) { return min(start + 4 * Lane(), end - 4); };
  LetNextKernelStart();
  QuadFinisher finisher(epilogue, own_row(first));
  AwaitEarlierKernels();
  if (token >= args.shape.tokens) return;
  const Terms terms(args, token);
  const bool gated = args.dense_gate.data != nullptr;
  const float gate = gated ? __ldcg(args.dense_gate[token]) : 0.0f;

  float experts_scale = 1, dense_scale = 1;
  if constexpr (kNorms) {
    float experts = 0, dense = 0;
    for (int start = first; start < end; start += step) {
      const float4 own_dense = terms.Dense(own_row(start));
      const float4 own_experts = terms.Experts(own_row(start));
      if (start + 4 * Lane() >= end) continue;
      experts += Squares(own_experts);
      dense += Squares(own_dense);
    }
    const auto scale = [&](float squares) {
      return rsqrtf(
          MeanSquare(ReduceBlock<kThreads>(squares, Plus{}), epilogue.rows, args.epsilon));
    };
    experts_scale = scale(experts);
    dense_scale = scale(dense);
  }

  for (int start = first; start < end; start += step) {
    const int row = own_row(start);
    if (start != first) finisher = QuadFinisher(epilogue, row);
    const float4 residual = finisher.LoadResidual(epilogue, token);
    const float4 dense = terms.Dense(row);
    const float4 sum =
        AddScaled(Normed(terms.Experts(row), args.output_norm, row, experts_scale),
                  Normed(dense, args.dense_norm, row, dense_scale), gated ? Gated(1, gate) : 1);
    WithKind(epilogue, [&]<Epilogue::Kind kKind> {
      finisher.FinishAs<kKind>(epilogue, token, sum, 1, residual, kAllLanes,
                               start + 4 * Lane() < end);
    });
  }
}

template struct Instances<SumExperts<false>, SumExperts<true>>;

}  // namespace glyd::cuda
