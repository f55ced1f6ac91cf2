// The engine's benchmark: each configuration is loaded once, and runs all of its cases.
#pragma once

#include "bench/engine/plan.h"

namespace glyd::bench {

// Prints the report, and gives the exit status.
int RunSuite(const Plan& plan);

}  // namespace glyd::bench
