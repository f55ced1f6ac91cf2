// Matrices that a layout or a product is likely to get wrong.
#pragma once

#include <string>
#include <vector>

#include "kernels/layouts/layout.h"

namespace glyd {

struct AwkwardMatrix {
  std::string name;  // letters, digits and underscores
  MatrixShape shape;
  std::vector<Bf16> values;  // row by row
  bool finite = true;        // and small enough that a product with ordinary inputs is finite too
  bool packs = true;         // packing makes it smaller
};

// The same on every call.
std::vector<AwkwardMatrix> AwkwardMatrices();

}  // namespace glyd
