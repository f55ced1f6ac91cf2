// A long prompt's product through cuBLASLt, for speed on a GPU without wgmma. A second stream
// unpacks the next slab, of this matrix or the next, while cuBLASLt multiplies the last one.
#pragma once

#include <memory>

#include "kernels/cublaslt/slab_product.h"
#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

class PromptProduct {
 public:
  // What Create() allocates.
  static size_t ScratchBytes(absl::Span<const MatrixShape> shapes, bool packed);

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
  absl::Status MultiplySlab(Queue& queue, const MatrixView& matrix, int first_row, SlabArgs slab);

  Device& device_;
  std::unique_ptr<SlabProduct> slabs_;
  Stream unpacking_;
  Buffer buffers_[2];
  int turn_ = 0;
};

}  // namespace glyd::cuda
