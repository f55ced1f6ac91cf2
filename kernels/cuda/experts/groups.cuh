// What the two kernels that multiply experts share. Both sum a strip from zero, tile after tile,
// so a token's bits depend neither on the kernel nor on the rest of its group.
#pragma once

#include "kernels/cuda/experts/expert_kernels.h"
#include "kernels/cuda/packing/tiles.cuh"
#include "kernels/cuda/products/epilogue.cuh"

namespace glyd::cuda {

// Returns once the routing and the blocks are there.
__device__ inline void BeginProduct(const ExpertProductArgs& args) {
  if (!args.starts_early) {
    constexpr int kLineEntries = 128 / sizeof(*args.blocks);
    const int entry = threadIdx.x * kLineEntries;
    if (blockIdx.x + blockIdx.y == 0 && entry < args.experts) PrefetchToL2(args.blocks + entry);
    AwaitEarlierKernels();
  }
  LetNextKernelStart();
}

__device__ inline ExpertGroup LoadGroup(const ExpertProductArgs& args, int index) {
  if (index >= args.most_groups) return {};
  const int4 words = __ldcg(reinterpret_cast<const int4*>(args.groups + index));
  return {words.x, words.y, words.z};
}

__device__ inline const uint8_t* LoadBlock(const ExpertProductArgs& args, int expert) {
  const auto* addresses = reinterpret_cast<const unsigned long long*>(args.blocks);
  const auto* block = reinterpret_cast<const uint8_t*>(__ldcg(addresses + expert));
  __builtin_assume(__isGlobal(block));
  return block;
}

// A choice of the group; past its end, the last.
class Member {
 public:
  __device__ Member(const ExpertProductArgs& args, const ExpertGroup& group, int index)
      : choice_(__ldcg(args.members + group.first + min(index, group.count - 1))) {}

  __device__ int choice() const { return choice_; }
  // Where its row of input starts, in pieces of 16 bytes.
  __device__ uint32_t FirstPiece(const ExpertProductArgs& args) const {
    return InputRow(args) * (args.input.stride / 8);
  }
  __device__ float LoadScale(const ExpertProductArgs& args) const {
    return args.scales != nullptr ? __ldcg(args.scales + InputRow(args)) : 1.0f;
  }

 private:
  __device__ uint32_t InputRow(const ExpertProductArgs& args) const {
    return choice_ / static_cast<uint32_t>(args.choices_per_input);
  }

  uint32_t choice_;
};

__device__ inline const uint4* InputPieces(const ExpertProductArgs& args) {
  return reinterpret_cast<const uint4*>(args.input.data);
}

// As AwaitCopies(), for a ring whose length depends on the size of its group.
template <int kMost, int kLeast = 0>
__device__ inline void AwaitCopiesUpTo(int pending) {
  constexpr int kMiddle = (kLeast + kMost) / 2;
  if constexpr (kLeast == kMost) {
    AwaitCopies<kMost>();
  } else if (pending > kMiddle) {
    AwaitCopiesUpTo<kMost, kMiddle + 1>(pending);
  } else {
    AwaitCopiesUpTo<kMiddle, kLeast>(pending);
  }
}

}  // namespace glyd::cuda
