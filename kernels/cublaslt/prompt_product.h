// A long prompt's product through cuBLASLt, for speed on a GPU without wgmma. A second stream
// unpacks the next band, of this matrix or the next, while cuBLASLt multiplies the last one.
#pragma once

#include <memory>

#include "kernels/cublaslt/band_product.h"
#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

class PromptProduct {
 public:
  // For products with matrices of these shapes, which are `packed` or all bf16.
  static absl::StatusOr<std::unique_ptr<PromptProduct>> Create(Device& device,
                                                               absl::Span<const MatrixShape> shapes,
                                                               bool packed);
  ~PromptProduct();

  // `queue` goes to the device's stream, not into a graph, and the matrix was finished long ago.
  absl::Status Multiply(Queue& queue, const ProductArgs& args, const ProductScratch& scratch);

 private:
  struct Buffer {
    DeviceArray<Bf16> weights;
    Event filled, spent;
  };

  explicit PromptProduct(Device& device) : device_(device) {}
  absl::Status MultiplyBand(Queue& queue, const MatrixView& matrix, int first_row, BandArgs band);

  Device& device_;
  std::unique_ptr<BandProduct> bands_;
  Stream unpacking_;
  Buffer buffers_[2];
  int turn_ = 0;
};

}  // namespace glyd::cuda
