// What kernels and the host code that launches them both build on. Two compilers read this header,
// and every other one that a .cu file includes: nvcc, and the host's.
#pragma once

#include <vector_types.h>

#include <cstddef>

#include "kernels/base/bf16.h"

namespace glyd::cuda {

inline constexpr int kLanes = 32;

// One row for each token. Strides are multiples of kTileColumns, and the padding holds zeros.
template <class T>
struct TokenRows {
  T* data = nullptr;
  int stride = 0;

  GLYD_HOST_DEVICE T* operator[](int token) const { return data + size_t(token) * stride; }
  TokenRows From(int token) const { return {(*this)[token], stride}; }
};

// A .cu file ends with the instances of its templates that the host may launch:
//   template struct Instances<StepAttention<64>, StepAttention<128>>;
template <auto... kKernels>
struct Instances {};

}  // namespace glyd::cuda
