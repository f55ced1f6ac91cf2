// One call of cuBLASLt: a band of a matrix, which is a run of its rows in plain bf16, times some
// tokens, summed in float32.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "kernels/cublaslt/handle.h"
#include "kernels/cuda/driver/queue.h"
#include "kernels/layouts/layout.h"

namespace glyd::cuda {

// Bands start on a multiple of this: whole tiles for cuBLASLt, and its alignment.
inline constexpr int kBandUnit = 256;

// How many rows each band has, if they are even and none has more than `most_rows` or one unit.
int EvenBandRows(int rows, size_t most_rows);

struct BandArgs {
  const Bf16* weights;  // padded rows
  MatrixShape shape;
  TokenRows<Bf16> input;
  int tokens;
  float* sums;  // [tokens][padded rows]
};

class BandProduct {
 public:
  // Null in a dry run.
  static absl::StatusOr<std::unique_ptr<BandProduct>> Create(Device& device,
                                                             size_t workspace_bytes);

  absl::Status Multiply(Queue& queue, const BandArgs& args);

 private:
  struct Plan {
    cublasLtMatrixLayoutOpaque_t weights, input, sums;
    cublasLtMatmulAlgo_t algorithm;
  };

  BandProduct(const CublasLtLibrary& library, uint64_t workspace_bytes)
      : library_(library), workspace_bytes_(workspace_bytes) {}
  absl::StatusOr<Plan> PlanFor(const BandArgs& args);

  const CublasLtLibrary& library_;
  const uint64_t workspace_bytes_;
  CublasLtHandle handle_;
  cublasLtMatmulDescOpaque_t operation_{};
  cublasLtMatmulPreferenceOpaque_t preference_{};
  std::map<std::array<int, 4>, Plan> plans_;
  DeviceArray<uint8_t> workspace_;
};

}  // namespace glyd::cuda
