// What a model will take on its device and beside it, from its shape alone.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "graphs/executor.h"
#include "graphs/step.h"

namespace glyd {

// Left out of a GPU's free memory: for the code and graphs that CUDA loads later, and for a desktop
// that opens another window.
inline constexpr int64_t kReservedGpuBytes = int64_t{256} << 20;

// All that an estimate needs to know of a device.
struct Hardware {
  std::optional<int> capability;  // a GPU's; none for the CPU
  std::optional<int64_t> free_bytes;
  std::optional<int64_t> free_host_bytes;  // beside a GPU
  bool spills = false;  // a full GPU turns slow, instead of refusing an allocation
  std::optional<int64_t> pinnable_bytes;  // of the host's memory

  // The part of `free_bytes` that no model takes.
  int64_t reserved_bytes() const;

  // What a model may take under `budget`, which is 0 for none; none for no limit.
  std::optional<int64_t> Available(int64_t budget) const;
  std::optional<int64_t> AvailableOnHost() const;
  // The part of that which may be pinned.
  int64_t AvailableToPin() const;
};

struct MemoryEstimate {
  int64_t weight_bytes = 0;
  int64_t working_bytes = 0;
  int64_t cache_bytes = 0;  // for one sequence that fills the context
  int64_t host_bytes = 0;   // beside a GPU's

  int64_t total_bytes() const { return weight_bytes + working_bytes + cache_bytes; }

  MemoryEstimate& operator+=(const MemoryEstimate& other) {
    weight_bytes += other.weight_bytes;
    working_bytes += other.working_bytes;
    cache_bytes += other.cache_bytes;
    host_bytes += other.host_bytes;
    return *this;
  }
};

MemoryNeeds NeedsOf(const Step& step, const ExecutorOptions& options, const Hardware& hardware);

// For trained weights, the total is a little above the executor's peak.
MemoryEstimate EstimateMemory(const Step& step, const ExecutorOptions& options,
                              const Hardware& hardware);

}  // namespace glyd
