// Where each of a step's matrices is kept beside a GPU, and what that takes on either side.
#pragma once

#include <cstdint>
#include <vector>

#include "graphs/executor.h"
#include "graphs/step.h"

namespace glyd {

enum class Placement {
  kDevice,
  kHostTable,   // as bf16. Kernels read the few rows that they need over the bus.
  kHostMatrix,  // packed, and copied to the device before each product
  kHostExpert,  // packed, and copied into the expert cache when it is chosen and not there
};

// By WeightsId.
std::vector<Placement> PlaceMatrices(const Step& step, const ExecutorOptions& options);

// Those that the option `offloaded_matrices` counts, in the order that they leave the device.
std::vector<WeightsId> OffloadableMatrices(const Step& step);

// How well a matrix packs depends on its values, so these are the bytes that trained weights take.
struct TypicalBytes {
  int64_t on_device = 0;  // with the room into which the others are copied
  int64_t on_host = 0;
  int64_t expert_cache = 0;  // a part of `on_device`
  int64_t host_experts = 0;  // two parts of `on_host`
  int64_t offloaded = 0;
  // What a step of one token moves over the bus, if its experts are chosen at random.
  int64_t fetched_in_step = 0;
};
TypicalBytes TypicalWeightBytes(const Step& step, const ExecutorOptions& options);

// With all of them on one device.
int64_t TypicalWeightBytes(const Step& step, Layout layout);

}  // namespace glyd
