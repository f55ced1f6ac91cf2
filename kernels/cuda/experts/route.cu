// Chooses each token's experts, and sorts the choices into groups of one expert each.
#include <cmath>

#include "kernels/cuda/experts/expert_kernels.h"
#include "kernels/cuda/products/epilogue.cuh"
#include "kernels/cuda/slots.h"

namespace glyd::cuda {
namespace {

// Keys are in the order of their finite scores, and above 0. Both zeros have the same one.
__device__ uint32_t KeyOf(float score) {
  const uint32_t bits = __float_as_uint(score + 0.0f);
  return bits >> 31 ? ~bits : bits | 0x80000000;
}
__device__ float ScoreOf(uint32_t key) {
  return __uint_as_float(key >> 31 ? key & 0x7fffffff : ~key);
}

// Gives each lane the choice whose rank is its number. Lane l weighs experts l, l + 32, and so on.
template <int kEach>
__device__ Choice ChooseAmong(const RouteArgs& args, int token) {
  uint32_t keys[kEach];
  bool finite = true;
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const bool present = i * kLanes + Lane() < args.shape.experts;
    const float score = __ldcg(args.scores[token] + (present ? i * kLanes + Lane() : 0));
    keys[i] = present ? KeyOf(score) : 0;
    finite &= isfinite(score);
  }
  if (!__all_sync(kAllLanes, finite)) return {Lane(), NAN};
  const auto highest = [&] {
    uint32_t own = 0;
#pragma unroll
    for (const uint32_t key : keys) own = max(own, key);
    return __reduce_max_sync(kAllLanes, own);
  };
  const float top = ScoreOf(highest());
  const auto weight_of = [&](uint32_t key) { return key != 0 ? expf(ScoreOf(key) - top) : 0.0f; };
  float of_all = 0;
  if (!args.normalises) {
#pragma unroll
    for (const uint32_t key : keys) of_all += weight_of(key);
  }

  int own_expert = 0;
  uint32_t own_key = 0;
#pragma unroll 1
  for (int rank = 0; rank < args.shape.chosen; ++rank) {
    const uint32_t best = highest();
    int expert = kMostExperts;
#pragma unroll
    for (int i = kEach - 1; i >= 0; --i) expert = keys[i] == best ? i * kLanes + Lane() : expert;
    expert = __reduce_min_sync(kAllLanes, expert);
#pragma unroll
    for (int i = 0; i < kEach; ++i) keys[i] = i * kLanes + Lane() == expert ? 0 : keys[i];
    if (Lane() == rank) own_expert = expert, own_key = best;
  }
  const float weight = weight_of(own_key);
  return {own_expert, weight / ReduceLanes(args.normalises ? weight : of_all, Plus{})};
}

// A whole warp calls it. Returns the expert whose rank is the lane's number, or else kNoExpert.
template <int kEach>
__device__ int Choose(const RouteArgs& args, int token) {
  const MixShape& shape = args.shape;
  const int slot = __ldcg(&args.rows[token].slot);
  PendingScale pending(args.norm, token);
  Choice choice = ChooseAmong<kEach>(args, token);
  if (slot == kNoSlot || Lane() >= shape.chosen) choice = {kNoExpert, 0};
  if (Lane() < shape.chosen) args.routing.choices[token * shape.chosen + Lane()] = choice;
  const float scale = pending.Finish(args.norm, token);
  if (Lane() == 0) args.routing.scales[token] = scale;
  return choice.expert;
}

// One block's lists of each expert's choices. Their order is the atomics', and changes no bit.
class Grouper {
 public:
  __device__ Grouper(const RouteArgs& args, int* counts) : args_(args), counts_(counts) {
    for (int i = threadIdx.x; i < args.shape.experts; i += kRouteThreads) counts[i] = 0;
    __syncthreads();
  }

  __device__ void Add(int choice, int expert) const {
    if (expert == kNoExpert) return;
    args_.routing.members[expert * args_.shape.tokens + atomicAdd(&counts_[expert], 1)] = choice;
  }

  __device__ void WriteGroups() const {
    const MixShape& shape = args_.shape;
    const Routing& routing = args_.routing;
    __syncthreads();
    // Each holds a count of groups, and in its upper half one of experts.
    uint32_t written = 0;
    for (int first = 0; first < shape.experts; first += kRouteThreads) {
      const int expert = first + threadIdx.x;
      const int count = expert < shape.experts ? counts_[expert] : 0;
      const int groups = CeilDiv(count, args_.group_size);
      const auto scanned = ScanBlock<kRouteThreads>(count > 0 ? 0x10000U + groups : 0);
      const uint32_t before = written + scanned.before;
      written += scanned.total;
      if (count == 0) continue;
      routing.needed[before >> 16] = expert;
      // Evenly, in the steps that tensor cores take.
      const int size = min(RoundUp(CeilDiv(count, groups), 16), args_.group_size);
      for (int i = 0; i < groups; ++i) {
        routing.groups[(before & 0xffff) + i] = {expert, expert * shape.tokens + i * size,
                                                 min(size, count - i * size)};
      }
    }
    const int most = shape.MostGroups(args_.group_size);
    for (int i = (written & 0xffff) + threadIdx.x; i < most; i += kRouteThreads) {
      routing.groups[i] = {};
    }
    if (threadIdx.x != 0) return;
    *routing.needed_count = written >> 16;
    if (routing.reads != nullptr) atomicAdd(routing.reads, written >> 16);
  }

 private:
  const RouteArgs& args_;
  int* counts_;
};

}  // namespace

// For up to kRouteWarps tokens. Only the first block has work.
template <int kEach>
__global__ void __launch_bounds__(kRouteThreads, 2)
    ChooseAndGroup(const __grid_constant__ RouteArgs args) {
  extern __shared__ int counts[];
  LetNextKernelStart();
  const Grouper grouper(args, counts);
  const int token = Warp();
  AwaitEarlierKernels();
  if (blockIdx.x > 0) return;
  if (token < args.shape.tokens) {
    grouper.Add(token * args.shape.chosen + Lane(), Choose<kEach>(args, token));
  }
  grouper.WriteGroups();
}

template <int kEach>
__global__ void __launch_bounds__(kRouteThreads)
    ChooseExperts(const __grid_constant__ RouteArgs args) {
  TakeTurn();
  const int token = blockIdx.x * kRouteWarps + Warp();
  if (token < args.shape.tokens) Choose<kEach>(args, token);
}

// It is one block.
__global__ void __launch_bounds__(kRouteThreads)
    GroupChoices(const __grid_constant__ RouteArgs args) {
  constexpr int kBatch = 16;  // loads that are out together
  extern __shared__ int counts[];
  LetNextKernelStart();
  const Grouper grouper(args, counts);
  AwaitEarlierKernels();
  const int choices = args.shape.choices();
  for (int first = threadIdx.x; first < choices; first += kBatch * kRouteThreads) {
    int experts[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int choice = first + i * kRouteThreads;
      experts[i] = choice < choices ? __ldcg(&args.routing.choices[choice].expert) : kNoExpert;
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) grouper.Add(first + i * kRouteThreads, experts[i]);
  }
  grouper.WriteGroups();
}

template struct Instances<ChooseAndGroup<4>, ChooseAndGroup<8>, ChooseAndGroup<32>,
                          ChooseExperts<4>, ChooseExperts<8>, ChooseExperts<32>>;

}  // namespace glyd::cuda
