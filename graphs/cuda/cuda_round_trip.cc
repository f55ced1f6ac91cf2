// Packs with the loader's kernels, and unpacks with the products' own decoding.
#include "graphs/cuda/cuda_backend.h"
#include "graphs/cuda/slab_reader.h"
#include "kernels/cuda/driver/context.h"
#include "kernels/cuda/experts/expert_blocks.h"
#include "kernels/cuda/packing/matrix.h"

namespace glyd {
namespace cuda {
namespace {

class CudaRoundTrip final : public RoundTrip {
 public:
  CudaRoundTrip(int index, size_t values) : index_(index), values_(values) {}
  ~CudaRoundTrip() override {
    const ScopedDevice current(index_);
    device_.reset();
    memory_.reset();
  }

  absl::Status Open(const ExecutorOptions& options) {
    const ScopedDevice current(index_);
    GLYD_RETURN_IF_ERROR(current.status());
    GLYD_ASSIGN_OR_RETURN(device_,
                          Device::Open(index_, options.max_capability, options.memory_budget));
    GLYD_ASSIGN_OR_RETURN(memory_, NewPinnedBytes(2 * values_ * sizeof(Bf16)));
    return absl::OkStatus();
  }

  absl::Span<Bf16> source() override { return {static_cast<Bf16*>(memory_.get()), values_}; }
  absl::Span<Bf16> unpacked() override { return {source().end(), values_}; }

  absl::StatusOr<int64_t> Run(MatrixShape shape, Layout layout) override {
    const ScopedDevice current(index_);
    const Weights weights{.shape = shape};
    const std::vector<Slab> slabs = CutIntoSlabs({&weights, 1});
    GLYD_ASSIGN_OR_RETURN(Matrix matrix, Matrix::Allocate(*device_, shape, layout));
    GLYD_RETURN_IF_ERROR(Pack(slabs, matrix));
    for (const Slab& slab : slabs) {
      GLYD_RETURN_IF_ERROR(ReadBack(matrix.view(), slab.first_row, slab.rows, unpacked().data()));
    }
    GLYD_RETURN_IF_ERROR(device_->Wait());
    return static_cast<int64_t>(matrix.bytes());
  }

  absl::StatusOr<int64_t> RunExperts(MatrixShape gate_up, MatrixShape down, int count,
                                     Layout layout) override {
    const ScopedDevice current(index_);
    ExpertBlocks blocks({gate_up, down, layout});
    DeviceArray<Bf16> staged;
    GLYD_RETURN_IF_ERROR(
        device_->AllocateCopy<Bf16>(staged, source().first(count * StagedValues(blocks.format()))));
    GLYD_RETURN_IF_ERROR(blocks.Append(*device_, staged.get(), count));
    staged.reset();
    GLYD_RETURN_IF_ERROR(blocks.Finish(*device_));
    int64_t bytes = 0;
    Bf16* values = unpacked().data();
    for (const absl::Span<const uint8_t> block : blocks.blocks()) {
      for (const ExpertMatrix& matrix : {blocks.format().gate_up, blocks.format().down}) {
        GLYD_RETURN_IF_ERROR(ReadBack(matrix.In(block.data()), 0, matrix.shape.rows, values));
        values += size_t(matrix.shape.rows) * matrix.shape.columns;
      }
      bytes += std::ssize(block);
    }
    GLYD_RETURN_IF_ERROR(device_->Wait());
    return bytes;
  }

 private:
  absl::Status Pack(const std::vector<Slab>& slabs, Matrix& matrix) {
    DeviceArray<Bf16> staged;
    GLYD_RETURN_IF_ERROR(device_->Allocate(staged, LargestSlab(slabs)));
    for (const Slab& slab : slabs) {
      const Bf16* rows = &source()[size_t(slab.first_row) * slab.matrix->shape.columns];
      GLYD_RETURN_IF_ERROR(device_->Copy(staged.get(), rows, slab.values()));
      GLYD_RETURN_IF_ERROR(matrix.Append(*device_, staged.get(), slab.rows));
    }
    return absl::OkStatus();
  }

  // Whole strips, or the last rows. `values` is the place of the matrix's first.
  absl::Status ReadBack(const MatrixView& matrix, int first_row, int count, Bf16* values) {
    const MatrixShape shape{count, matrix.shape.columns};
    const size_t stride = shape.padded_columns();
    DeviceArray<Bf16> scratch;
    const Bf16* rows = nullptr;
    if (matrix.layout == Layout::kBf16) {
      rows = matrix.plain + first_row * stride;
    } else {
      // Zeroed, since the pool may hand back the memory that held the source.
      GLYD_RETURN_IF_ERROR(device_->AllocateZeros(scratch, shape.padded_rows() * stride));
      Queue queue(*device_);
      GLYD_RETURN_IF_ERROR(
          Unpack(queue, matrix, first_row / kTileRows, shape.strips(), scratch.get()));
      rows = scratch.get();
    }
    return device_->CopyRows(values + size_t(first_row) * shape.columns, shape.columns, rows,
                             stride, shape.columns, shape.rows);
  }

  const int index_;
  const size_t values_;
  PinnedBytes memory_;
  std::unique_ptr<Device> device_;
};

}  // namespace
}  // namespace cuda

absl::StatusOr<std::unique_ptr<RoundTrip>> OpenCudaRoundTrip(const ExecutorOptions& options,
                                                             size_t values) {
  auto trip = std::make_unique<cuda::CudaRoundTrip>(options.device, values);
  GLYD_RETURN_IF_ERROR(trip->Open(options));
  return trip;
}

}  // namespace glyd
