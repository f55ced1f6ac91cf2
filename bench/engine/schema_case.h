// What holding a reply to a JSON Schema costs: at its start, and at each token.
#pragma once

#include "bench/engine/cases.h"

namespace glyd::bench {

void AddSchema(Bench& bench);

}  // namespace glyd::bench
