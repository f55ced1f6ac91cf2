// Where each of a step's matrices is kept, and in which layout.
#pragma once

#include <cstdint>

#include "graphs/executor.h"
#include "graphs/step.h"

namespace glyd {

struct Placement {
  Layout layout;  // a matrix that packing would not shrink is kept as bf16 after all
  bool on_host;   // beside a GPU, whose kernels read it over the bus
};

Placement Place(const Step& step, WeightsId matrix, const ExecutorOptions& options);

// The bytes of the weights on either side. How well a matrix packs depends on its values, so this
// is what trained weights take.
int64_t TypicalWeightBytes(const Step& step, const ExecutorOptions& options, bool on_host);

}  // namespace glyd
