// The CPU back end's door.
#pragma once

#include <cstdint>
#include <memory>

#include "graphs/executor.h"
#include "graphs/round_trip.h"
#include "graphs/step.h"
#include "graphs/weight_source.h"

namespace glyd {

namespace cpu {
class ThreadPool;
}

MemoryNeeds CpuMemoryNeeds(const Step& step, const ExecutorOptions& options);

absl::StatusOr<std::unique_ptr<Executor>> LoadCpuExecutor(const ModelSpec& spec,
                                                          const WeightSource& source,
                                                          const ExecutorOptions& options);

// For matrices of up to so many values.
absl::StatusOr<std::unique_ptr<RoundTrip>> OpenCpuRoundTrip(cpu::ThreadPool& pool, size_t values);

}  // namespace glyd
