// A step's matrices and vectors, in host memory.
#pragma once

#include <cstdint>
#include <vector>

#include "graphs/executor.h"
#include "graphs/step.h"
#include "kernels/cpu/matrix.h"

namespace glyd::cpu {

struct ModelWeights {
  std::vector<Matrix> matrices;
  std::vector<HostBuffer<float>> vectors;

  // Null for kNone.
  const float* vector(WeightsId id) const { return id == kNone ? nullptr : vectors[id].data(); }
};

// What LoadWeights allocates if no weight needs a patch.
int64_t LeastWeightBytes(const Step& step, Layout layout);

absl::StatusOr<ModelWeights> LoadWeights(const Step& step, const WeightSource& source,
                                         const ExecutorOptions& options, ThreadPool& pool,
                                         MemoryMeter& memory);

}  // namespace glyd::cpu
