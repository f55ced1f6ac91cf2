// Loads each configuration of the model once, and runs the plan's cases on it.
#pragma once

#include "bench/engine/plan.h"

namespace glyd::bench {

// Prints the report, and gives the exit status.
int Run(const Plan& plan);

}  // namespace glyd::bench
