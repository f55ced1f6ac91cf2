// The step's list of operations, as a picture.
#pragma once

#include <string>

#include "graphs/step.h"

namespace glyd {

// In Graphviz's DOT: a node for each operation, and an edge for the buffer that it hands on.
std::string DrawOperations(const Step& step);

}  // namespace glyd
