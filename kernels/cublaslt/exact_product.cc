#include "kernels/cublaslt/exact_product.h"

#include <algorithm>

namespace glyd::cuda {
namespace {

constexpr size_t kMaxUnpacked = (256 << 20) / sizeof(Bf16);
constexpr size_t kMaxSums = (128 << 20) / sizeof(float);

}  // namespace

int ExactProduct::BandRows(MatrixShape shape, int tokens) {
  return EvenBandRows(shape.rows,
                      std::min(kMaxUnpacked / shape.padded_columns(), kMaxSums / tokens));
}

absl::StatusOr<std::unique_ptr<ExactProduct>> ExactProduct::Create(
    Device& device, absl::Span<const MatrixShape> shapes, int max_tokens, bool packed) {
  auto product = std::make_unique<ExactProduct>();
  size_t unpacked = 0;
  size_t sums = 0;
  for (const MatrixShape& shape : shapes) {
    const size_t rows = shape.padded_rows();
    if (packed) unpacked = std::max(unpacked, rows * shape.padded_columns());
    sums = std::max(sums, rows * max_tokens);
  }
  GLYD_ASSIGN_OR_RETURN(product->bands_, BandProduct::Create(device, kWorkspaceBytes));
  GLYD_RETURN_IF_ERROR(device.Allocate(product->unpacked_, std::min(unpacked, kMaxUnpacked)));
  GLYD_RETURN_IF_ERROR(device.AllocateZeros(product->sums_, std::min(sums, kMaxSums)));
  return product;
}

absl::Status ExactProduct::Multiply(Queue& queue, const ProductArgs& args) {
  const MatrixView& matrix = args.matrix;
  const int band_rows = BandRows(matrix.shape, args.tokens);
  for (int first = 0; first < matrix.shape.rows; first += band_rows) {
    const MatrixShape band{std::min(band_rows, matrix.shape.rows - first), matrix.shape.columns};
    const Bf16* weights = unpacked_.get();
    if (matrix.layout == Layout::kBf16) {
      weights = matrix.plain + size_t(first) * band.padded_columns();
    } else {
      GLYD_RETURN_IF_ERROR(
          Unpack(queue, matrix, first / kTileRows, band.strips(), unpacked_.get()));
    }
    GLYD_RETURN_IF_ERROR(
        bands_->Multiply(queue, {weights, band, args.input, args.tokens, sums_.get()}));
    GLYD_RETURN_IF_ERROR(FinishSums(queue, {.sums = {sums_.get(), band.padded_rows()},
                                            .planes = 1,
                                            .tokens = args.tokens,
                                            .first_row = first,
                                            .rows = band.padded_rows(),
                                            .epilogue = args.epilogue}));
  }
  return absl::OkStatus();
}

}  // namespace glyd::cuda
