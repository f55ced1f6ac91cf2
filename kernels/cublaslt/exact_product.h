// A product with the bits of plain bf16 weights through cuBLASLt: unpack a slab of rows to scratch,
// multiply into float32, and apply the epilogue.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "kernels/cublaslt/library.h"
#include "kernels/cuda/product.h"

namespace glyd::cuda {

class ExactProduct {
 public:
  static constexpr size_t kWorkspaceBytes = 32 << 20;

  // The most bytes that a slab's weights and its sums may take.
  struct Slabs {
    size_t weight_bytes, sum_bytes;

    // How many rows go to cuBLASLt at a time. The layout has no say in it.
    int Rows(MatrixShape shape, int tokens) const;
  };
  // Most matrices go whole, as a direct call would take them.
  static constexpr Slabs kExactSlabs{256 << 20, 128 << 20};
  // For speed alone, on a card that may have little to spare.
  static constexpr Slabs kLeanSlabs{48 << 20, 48 << 20};

  // What Create() allocates, at most.
  static size_t ScratchBytes(absl::Span<const MatrixShape> shapes, int max_tokens, bool packed,
                             Slabs slabs = kExactSlabs);

  // For products with matrices of these shapes, which are `packed` or all bf16.
  static absl::StatusOr<std::unique_ptr<ExactProduct>> Create(Device& device,
                                                              absl::Span<const MatrixShape> shapes,
                                                              int max_tokens, bool packed,
                                                              Slabs slabs = kExactSlabs);
  ~ExactProduct();

  absl::Status Multiply(Queue& queue, const ProductArgs& args);

 private:
  struct Plan {
    cublasLtMatrixLayoutOpaque_t weights, input, sums;
    cublasLtMatmulAlgo_t algorithm;
  };

  ExactProduct(const CublasLtLibrary& library, Slabs slabs) : library_(library), slabs_(slabs) {}
  absl::StatusOr<Plan> PlanFor(MatrixShape slab, int tokens, int input_stride);

  const CublasLtLibrary& library_;
  const Slabs slabs_;
  cublasLtHandle_t handle_ = nullptr;
  cublasLtMatmulDescOpaque_t operation_{};
  cublasLtMatmulPreferenceOpaque_t preference_{};
  std::map<std::array<int, 4>, Plan> plans_;
  DeviceArray<uint8_t> workspace_;
  DeviceArray<Bf16> unpacked_;
  DeviceArray<float> sums_;
};

}  // namespace glyd::cuda
