// Names what decides the last bits of a loaded model's KV cache, beside its weights and settings.
#pragma once

#include <string>

#include "core/planning/load_plan.h"

namespace glyd {

// Two loads with the same description compute the same bits. It leaves out what changes none, such
// as the layout, the graph and the number of threads.
std::string DescribeArithmetic(const LoadPlan& plan, const ExecutorFacts& facts);

}  // namespace glyd
