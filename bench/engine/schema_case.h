// What holding a reply to a JSON Schema costs: at its start, and at each token.
#pragma once

#include "bench/engine/report.h"
#include "bench/engine/subject.h"
#include "bench/engine/timer.h"

namespace glyd::bench {

// The first comes before any other use of a schema, which would have indexed the vocabulary.
void MeasureSchemaCompile(Timer& timer, Record& record);
void MeasureSchemaStep(const Subject& subject, Timer& timer, Record& record);

}  // namespace glyd::bench
