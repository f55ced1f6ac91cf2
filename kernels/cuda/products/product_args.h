// What every product kernel is given.
#pragma once

#include "kernels/cuda/packing/matrix_view.h"
#include "kernels/cuda/products/epilogue.h"

namespace glyd::cuda {

struct ProductArgs {
  MatrixView matrix;
  TokenRows<Bf16> input;
  int tokens;
  Epilogue epilogue;
  // The next product's, if known. Its first bytes may be fetched while memory would be idle.
  MatrixView upcoming{};
};

inline constexpr int kInputRowBytes = kTileColumns * sizeof(Bf16);

}  // namespace glyd::cuda
