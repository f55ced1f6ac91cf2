// Shows which experts the CPU chooses, for comparing them with another engine's.
#pragma once

#include <functional>
#include <memory>

#include "graphs/executor.h"
#include "graphs/weight_source.h"

namespace glyd {

// A position's experts come layer by layer, and in each layer the best first.
using RoutingObserver = std::function<void(int position, int expert)>;

absl::StatusOr<std::unique_ptr<Executor>> LoadCpuExecutor(const ModelSpec& spec,
                                                          const WeightSource& source,
                                                          const ExecutorOptions& options,
                                                          RoutingObserver observer);

}  // namespace glyd
