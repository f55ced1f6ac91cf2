// A product with the bits of plain bf16 weights through cuBLASLt: unpack a band of rows to scratch,
// multiply into float32, and apply the epilogue.
#pragma once

#include <memory>

#include "kernels/cublaslt/band_product.h"
#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

class ExactProduct {
 public:
  static constexpr size_t kWorkspaceBytes = 32 << 20;

  // How many rows go to cuBLASLt at a time. The layout has no say in it.
  static int BandRows(MatrixShape shape, int tokens);

  // For products with matrices of these shapes, which are `packed` or all bf16.
  static absl::StatusOr<std::unique_ptr<ExactProduct>> Create(Device& device,
                                                              absl::Span<const MatrixShape> shapes,
                                                              int max_tokens, bool packed);

  absl::Status Multiply(Queue& queue, const ProductArgs& args);

 private:
  std::unique_ptr<BandProduct> bands_;
  DeviceArray<Bf16> unpacked_;
  DeviceArray<float> sums_;
};

}  // namespace glyd::cuda
