#include "core/model/arithmetic.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/cpu/vectors.h"

// A hash of the sources in kernels/ and graphs/, from cmake/hash_sources.cmake.
extern "C" const char glyd_arithmetic_build[];

namespace glyd {

std::string DescribeArithmetic(const LoadPlan& plan, const ExecutorFacts& facts) {
  if (!plan.device.gpu) return absl::StrCat(glyd_arithmetic_build, " cpu ", cpu::InstructionSet());
  const ExecutorOptions& options = plan.executor;
  const int capability = options.max_capability > 0
                             ? std::min(options.max_capability, plan.device.capability)
                             : plan.device.capability;
  const int64_t cublaslt = options.asks_for_cublaslt() ? CublasLtVersion().value_or(0) : 0;
  return absl::StrCat(glyd_arithmetic_build, " ", facts.device_name, " ", capability, " ",
                      MatmulName(options.matmul), " ", absl::StrJoin(options.fallback, ","), " ",
                      cublaslt);
}

}  // namespace glyd
