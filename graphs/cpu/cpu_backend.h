// The CPU back end's door.
#pragma once

#include <cstdint>
#include <memory>

#include "graphs/executor.h"
#include "graphs/weight_source.h"

namespace glyd {

// What the executor allocates beside its weights and cache pages, at most.
int64_t CpuWorkingBytes(const ModelSpec& spec, const ExecutorOptions& options);

absl::StatusOr<std::unique_ptr<Executor>> LoadCpuExecutor(const ModelSpec& spec,
                                                          const WeightSource& source,
                                                          const ExecutorOptions& options);

}  // namespace glyd
