// What Hopper's kernels share: the ring through which pages reach the teams, and the values'
// product.
#pragma once

#include "kernels/cuda/attention/pages.cuh"
#include "kernels/cuda/hopper_ptx.cuh"

namespace glyd::cuda {

// A thread's place in a ring of stages, which one warpgroup fills and every team reads.
class Ring {
 public:
  // There are two barriers for each stage.
  __device__ Ring(uint8_t* barriers, int stages)
      : barriers_(reinterpret_cast<Barrier*>(barriers)), stages_(stages) {}

  __device__ void Initialise(int teams) const {
    if (threadIdx.x < stages_) {
      barriers_[2 * threadIdx.x].Initialise(kTeamThreads);
      barriers_[2 * threadIdx.x + 1].Initialise(teams * 4);
    }
    __syncthreads();
  }

  __device__ int stage() const { return stage_; }
  __device__ void Advance() {
    if (++stage_ == stages_) stage_ = 0, parity_ ^= 1;
  }

  __device__ void AwaitEmpty() const { barriers_[2 * stage_ + 1].Await(parity_ ^ 1); }
  __device__ void MarkFull() { barriers_[2 * stage_].ArriveAfterCopies(), Advance(); }

  __device__ void AwaitFull() const {
    barriers_[2 * stage_].Await(parity_);
    ShowSharedToWgmma();
  }
  __device__ void MarkEmpty() {
    if (Lane() == 0) barriers_[2 * stage_ + 1].Arrive();
    Advance();
  }

 private:
  Barrier* const barriers_;
  const int stages_;
  int stage_ = 0;
  int parity_ = 0;
};

template <int kSums>
__device__ inline void StartAdding(WeightOperands& weights, const uint8_t* values,
                                   float (&sums)[kSums]) {
  const uint64_t rows = SwizzledPanelsDescriptor(values, InPanels(0, 8));
#pragma unroll
  for (int step = 0; step < kPagePositions / 16; ++step) {
    Wgmma<true>(sums, weights[step], rows + InPanels(16 * step, 0) / 16);
  }
  CommitWgmma();
}

}  // namespace glyd::cuda
