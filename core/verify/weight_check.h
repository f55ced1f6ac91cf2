// Promise 1: every matrix, packed on the device, unpacks to the source's bits.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "core/verify/progress.h"
#include "graphs/round_trip.h"
#include "graphs/step.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/layouts/packed.h"

namespace glyd::verify {

struct WeightFindings {
  std::string difference;  // the first; empty for none. The rest is complete only without one.
  int64_t weights = 0;
  std::array<int64_t, std::size(kPackedLayouts)> bytes{};
  double entropy_bits = 0;  // of all the weights, with a code for each matrix
};

// What the round trip must hold: a layer's largest matrix, or one expert. The vocabulary's go in
// pieces no larger.
size_t PieceValues(const Step& step);

int64_t MatrixBytes(const Step& step);

// It reads MatrixBytes().
absl::StatusOr<WeightFindings> CheckWeights(const Step& step, const WeightSource& source,
                                            RoundTrip& trip, cpu::ThreadPool& pool,
                                            Progress& progress);

}  // namespace glyd::verify
