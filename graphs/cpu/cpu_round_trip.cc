// Packs as the loader does, and unpacks with the product's own decoding.
#include <algorithm>
#include <utility>

#include "graphs/cpu/cpu_backend.h"
#include "kernels/cpu/unpack.h"

namespace glyd {
namespace cpu {
namespace {

class CpuRoundTrip final : public RoundTrip {
 public:
  CpuRoundTrip(ThreadPool& pool, HostBuffer<Bf16> memory)
      : pool_(pool), memory_(std::move(memory)) {}

  absl::Span<Bf16> source() override { return memory_.span().first(memory_.size() / 2); }
  absl::Span<Bf16> unpacked() override { return memory_.span().last(memory_.size() / 2); }

  absl::StatusOr<int64_t> Run(MatrixShape shape, Layout layout) override {
    return RunFrom(0, shape, layout);
  }

  absl::StatusOr<int64_t> RunExperts(MatrixShape gate_up, MatrixShape down, int count,
                                     Layout layout) override {
    int64_t total = 0;
    size_t first = 0;
    for (int i = 0; i < 2 * count; ++i) {
      const MatrixShape shape = i % 2 == 0 ? gate_up : down;
      GLYD_ASSIGN_OR_RETURN(const int64_t bytes, RunFrom(first, shape, layout));
      total += bytes;
      first += size_t(shape.rows) * shape.columns;
    }
    return total;
  }

 private:
  // For a matrix that starts at value `first`.
  absl::StatusOr<int64_t> RunFrom(size_t first, MatrixShape shape, Layout layout) {
    const size_t columns = shape.columns;
    const auto read = [&](int first_row, absl::Span<Bf16> out) {
      std::copy_n(&source()[first + first_row * columns], out.size(), out.data());
      return absl::OkStatus();
    };
    const auto progress = [](int) { return absl::OkStatus(); };
    MemoryMeter meter;
    GLYD_ASSIGN_OR_RETURN(const Matrix matrix,
                          Matrix::Load({shape, read, progress}, layout, pool_, meter));
    GLYD_RETURN_IF_ERROR(
        pool_.Run(Panels(shape), [&](int panel) { ReadBack(matrix, panel, &unpacked()[first]); }));
    return static_cast<int64_t>(matrix.bytes());
  }

  static void ReadBack(const Matrix& matrix, int panel, Bf16* values) {
    const MatrixShape shape = matrix.shape();
    const int rows = std::min(kPanelRows, shape.rows - panel * kPanelRows);
    PanelReader reader(matrix, panel);
    alignas(64) Bf16 scratch[kStackWeights];
    for (int first = 0; first < shape.columns; first += kTileColumns) {
      const Bf16* stack = reader.Read(1, scratch);
      const int columns = std::min(kTileColumns, shape.columns - first);
      for (int row = 0; row < rows; ++row) {
        Bf16* out = &values[(size_t(panel) * kPanelRows + row) * shape.columns + first];
        for (int column = 0; column < columns; ++column) out[column] = stack[IndexOf(row, column)];
      }
    }
  }

  ThreadPool& pool_;
  HostBuffer<Bf16> memory_;
};

}  // namespace
}  // namespace cpu

absl::StatusOr<std::unique_ptr<RoundTrip>> OpenCpuRoundTrip(cpu::ThreadPool& pool, size_t values) {
  GLYD_ASSIGN_OR_RETURN(auto memory, HostBuffer<Bf16>::Allocate(2 * values));
  return std::make_unique<cpu::CpuRoundTrip>(pool, std::move(memory));
}

}  // namespace glyd
