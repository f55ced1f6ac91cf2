#include "graphs/weights.h"

#include <algorithm>

#include "kernels/base/host_buffer.h"

namespace glyd {
namespace {

absl::Status ReadInterleaved(const WeightSource& source, const Weights& weights, int first_row,
                             absl::Span<Bf16> out) {
  // Few enough values to stay in the processor's cache between the read and the copy.
  constexpr int64_t kBatchValues = 1 << 17;
  const int64_t columns = weights.shape.columns;
  const int64_t end_row = first_row + static_cast<int64_t>(out.size()) / columns;
  const int64_t batch_rows = CeilDiv(kBatchValues, columns);
  GLYD_ASSIGN_OR_RETURN(const auto batch, HostBuffer<Bf16>::Allocate(batch_rows * columns));
  for (int part = 0; part < 2; ++part) {
    const int64_t end = (end_row + 1 - part) / 2;
    for (int64_t first = (first_row + 1 - part) / 2; first < end; first += batch_rows) {
      const int64_t rows = std::min(batch_rows, end - first);
      GLYD_RETURN_IF_ERROR(
          source.Read(weights.parts[part], first * columns, batch.span().first(rows * columns)));
      for (int64_t row = 0; row < rows; ++row) {
        std::copy_n(&batch[row * columns], columns,
                    &out[(2 * (first + row) + part - first_row) * columns]);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadRows(const WeightSource& source, const Weights& weights, int first_row,
                      absl::Span<Bf16> out) {
  if (weights.interleaved) return ReadInterleaved(source, weights, first_row, out);
  int64_t first = int64_t{first_row} * weights.shape.columns;
  for (const TensorInfo& part : weights.parts) {
    const int64_t count = std::min(part.size() - first, static_cast<int64_t>(out.size()));
    if (count > 0) {
      GLYD_RETURN_IF_ERROR(source.Read(part, first, out.first(count)));
      out.remove_prefix(count);
    }
    first = std::max<int64_t>(first - part.size(), 0);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<float>> ReadVector(const WeightSource& source, const Weights& weights) {
  std::vector<float> values(weights.shape.rows);
  if (weights.parts[0].keeps_float32) {
    GLYD_RETURN_IF_ERROR(source.ReadFloats(weights.parts[0], absl::MakeSpan(values)));
  } else {
    std::vector<Bf16> stored(values.size());
    GLYD_RETURN_IF_ERROR(ReadRows(source, weights, 0, absl::MakeSpan(stored)));
    std::transform(stored.begin(), stored.end(), values.begin(), ToFloat);
  }
  if (weights.offset != 0) {
    for (float& value : values) value += weights.offset;
  }
  return values;
}

}  // namespace glyd
