#include "kernels/cublaslt/prompt_product.h"

#include <algorithm>

namespace glyd::cuda {
namespace {

// The card may have little to spare. This is 2,048 of the widest rows of an 8B model, which still
// keeps every multiprocessor busy.
constexpr size_t kBandWeights = (48 << 20) / sizeof(Bf16);
// What cuBLASLt's manual recommends before Hopper.
constexpr size_t kWorkspaceBytes = 4 << 20;

size_t BufferWeights(absl::Span<const MatrixShape> shapes, bool packed) {
  size_t most = 0;
  for (const MatrixShape& shape : shapes) {
    const size_t columns = shape.padded_columns();
    most = std::max(
        most, std::min(shape.padded_rows() * columns, std::max(kBandWeights, kBandUnit * columns)));
  }
  return packed ? most : 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PromptProduct>> PromptProduct::Create(
    Device& device, absl::Span<const MatrixShape> shapes, bool packed) {
  std::unique_ptr<PromptProduct> product(new PromptProduct(device));
  GLYD_ASSIGN_OR_RETURN(product->bands_, BandProduct::Create(device, kWorkspaceBytes));
  for (Buffer& buffer : product->buffers_) {
    GLYD_RETURN_IF_ERROR(device.Allocate(buffer.weights, BufferWeights(shapes, packed)));
  }
  if (device.dry_run()) return product;
  GLYD_ASSIGN_OR_RETURN(product->unpacking_, NewStream());
  for (Buffer& buffer : product->buffers_) {
    GLYD_ASSIGN_OR_RETURN(buffer.filled, NewEvent(EventKind::kSpinning));
    GLYD_ASSIGN_OR_RETURN(buffer.spent, NewEvent(EventKind::kSpinning));
    GLYD_RETURN_IF_ERROR(device.Record(buffer.spent));
  }
  return product;
}

PromptProduct::~PromptProduct() {
  if (unpacking_) TheDriver().cuStreamSynchronize(unpacking_.get());
}

absl::Status PromptProduct::MultiplyBand(Queue& queue, const MatrixView& matrix, int first_row,
                                         BandArgs band) {
  if (matrix.layout == Layout::kBf16) {
    band.weights = matrix.plain + size_t(first_row) * matrix.shape.padded_columns();
    return bands_->Multiply(queue, band);
  }
  const Buffer& buffer = buffers_[turn_ ^= 1];
  Queue beside(device_, unpacking_.get());
  GLYD_CUDA(cuStreamWaitEvent(unpacking_.get(), buffer.spent.get(), 0));
  GLYD_RETURN_IF_ERROR(
      Unpack(beside, matrix, first_row / kTileRows, band.shape.strips(), buffer.weights.get()));
  GLYD_CUDA(cuEventRecord(buffer.filled.get(), unpacking_.get()));
  GLYD_CUDA(cuStreamWaitEvent(device_.stream(), buffer.filled.get(), 0));
  band.weights = buffer.weights.get();
  GLYD_RETURN_IF_ERROR(bands_->Multiply(queue, band));
  return device_.Record(buffer.spent);
}

absl::Status PromptProduct::Multiply(Queue& queue, const ProductArgs& args,
                                     const ProductScratch& scratch) {
  const MatrixShape& shape = args.matrix.shape;
  // Sums that are on their way to bf16 anyway make the trip through memory at half the size. Those
  // for the residual stream stay in float32.
  const bool rounded = args.epilogue.kind != Epilogue::kResidual;
  const size_t room = ProductScratch::kSums * (rounded ? 2 : 1);
  const int band_rows =
      EvenBandRows(shape.rows, std::min(kBandWeights / shape.padded_columns(), room / args.tokens));

  FinishArgs finish{
      .planes = 1, .tokens = args.tokens, .epilogue = args.epilogue, .rounded = rounded};
  if (args.epilogue.norm.squares.data != nullptr) {
    GLYD_RETURN_IF_ERROR(
        ComputeNormScales(queue, {args.epilogue.norm, args.tokens, scratch.scales}));
    finish.scales = scratch.scales;
  }
  for (; finish.first_row < shape.rows; finish.first_row += band_rows) {
    const MatrixShape band{std::min(band_rows, shape.rows - finish.first_row), shape.columns};
    GLYD_RETURN_IF_ERROR(MultiplyBand(queue, args.matrix, finish.first_row,
                                      {nullptr, band, args.input, args.tokens, scratch.sums,
                                       rounded ? CUDA_R_16BF : CUDA_R_32F}));
    finish.rows = band.padded_rows();
    finish.sums = {scratch.sums, rounded ? finish.rows / 2 : finish.rows};
    GLYD_RETURN_IF_ERROR(FinishSums(queue, finish));
  }
  return absl::OkStatus();
}

}  // namespace glyd::cuda
