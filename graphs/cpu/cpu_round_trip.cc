// Packs as the loader does, and unpacks as the embedding does.
#include <algorithm>
#include <bit>
#include <vector>

#include "graphs/cpu/cpu_backend.h"
#include "kernels/cpu/matrix.h"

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
    const size_t columns = shape.columns;
    const auto read = [&](int first_row, absl::Span<Bf16> out) {
      std::copy_n(&source()[first_row * columns], out.size(), out.data());
      return absl::OkStatus();
    };
    const auto progress = [](int) { return absl::OkStatus(); };
    MemoryMeter meter;
    GLYD_ASSIGN_OR_RETURN(const Matrix matrix,
                          Matrix::Load({shape, read, progress}, layout, pool_, meter));
    GLYD_RETURN_IF_ERROR(pool_.Run(shape.strips(), [&](int strip) {
      // The floats are only moved, which keeps a NaN's payload.
      std::vector<float> values(columns);
      for (int row = strip * kTileRows; row < std::min((strip + 1) * kTileRows, shape.rows);
           ++row) {
        matrix.ReadRow(row, absl::MakeSpan(values));
        std::transform(values.begin(), values.end(), &unpacked()[row * columns],
                       [](const float& value) {
                         return static_cast<Bf16>(std::bit_cast<uint32_t>(value) >> 16);
                       });
      }
    }));
    return static_cast<int64_t>(matrix.bytes());
  }

 private:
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
