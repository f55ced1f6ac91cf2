// cuBLASLt, opened when first needed: it is half a gigabyte, and most models never call it.
#pragma once

#include <cublasLt.h>

#include "kernels/base/status.h"

namespace glyd::cuda {

// clang-format off
#define GLYD_CUBLASLT_FUNCTIONS(X) \
  X(cublasLtCreate) \
  X(cublasLtGetVersion) \
  X(cublasLtGetStatusString) \
  X(cublasLtMatmul) \
  X(cublasLtMatmulAlgoGetHeuristic) \
  X(cublasLtMatmulDescInit_internal) \
  X(cublasLtMatmulDescSetAttribute) \
  X(cublasLtMatmulPreferenceInit_internal) \
  X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatrixLayoutInit_internal)
// clang-format on

struct CublasLtLibrary {
#define GLYD_DECLARE(name) decltype(&::name) name;
  GLYD_CUBLASLT_FUNCTIONS(GLYD_DECLARE)
#undef GLYD_DECLARE

  absl::Status Check(cublasStatus_t status) const;
};

// kUnavailable says what is missing.
absl::StatusOr<const CublasLtLibrary*> OpenCublasLt();

}  // namespace glyd::cuda
