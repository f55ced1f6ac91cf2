#include "bench/witness/plain_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace glyd::plain {

Values Weights::Read(const TensorInfo& tensor, int64_t first, int64_t count) {
  std::vector<Bf16> stored(count);
  status_.Update(source_.Read(tensor, first, absl::MakeSpan(stored)));
  Values values(count);
  std::ranges::transform(stored, values.begin(), ToFloat);
  return values;
}

Values Weights::All(const TensorInfo& tensor) {
  if (!tensor.keeps_float32) return Read(tensor, 0, tensor.size());
  std::vector<float> stored(tensor.size());
  status_.Update(source_.ReadFloats(tensor, absl::MakeSpan(stored)));
  return {stored.begin(), stored.end()};
}

Rows Weights::Lookup(const TensorInfo& table, const std::vector<int32_t>& tokens) {
  Rows rows;
  for (const int64_t token : tokens) {
    rows.push_back(Read(table, token * table.columns, table.columns));
  }
  return rows;
}

Rows Weights::Times(const Linear& linear, const Rows& x) {
  const TensorInfo& matrix = linear.weight;
  Rows y(x.size(), linear.bias.present() ? All(linear.bias) : Values(matrix.rows));
  if (!status_.ok()) return y;
  // As a power of two, a task's rows are whole blocks of a packed model.
  const size_t columns = matrix.columns;
  const int task_rows = static_cast<int>(std::bit_floor(kMaxWidth / columns));
  status_ = pool_.TryRun(CeilDiv(matrix.rows, task_rows), [&](int task) -> absl::Status {
    const int64_t first = int64_t{task} * task_rows;
    const int64_t rows = std::min<int64_t>(task_rows, matrix.rows - first);
    std::vector<Bf16> stored(rows * columns);
    GLYD_RETURN_IF_ERROR(source_.Read(matrix, first * matrix.columns, absl::MakeSpan(stored)));
    Values weights(columns);
    for (int64_t row = 0; row < rows; ++row) {
      for (size_t i = 0; i < columns; ++i) weights[i] = ToFloat(stored[row * columns + i]);
      for (size_t t = 0; t < x.size(); ++t) {
        y[t][first + row] += Dot(weights.data(), x[t].data(), columns);
      }
    }
    return absl::OkStatus();
  });
  return y;
}

Rows Weights::Normed(Rows x, const TensorInfo& norm) {
  if (!norm.present()) return x;
  Values weights = All(norm);
  for (double& weight : weights) weight += spec_.norm_offset;
  return NormedWith(std::move(x), weights);
}

Rows Weights::NormedWith(Rows x, const Values& weights) const {
  const size_t size = weights.size();
  for (Values& row : x) {
    for (size_t first = 0; first < row.size(); first += size) {
      const double rms = std::sqrt(Dot(&row[first], &row[first], size) / size + spec_.norm_epsilon);
      for (size_t i = 0; i < size; ++i) row[first + i] *= weights[i] / rms;
    }
  }
  return x;
}

}  // namespace glyd::plain
