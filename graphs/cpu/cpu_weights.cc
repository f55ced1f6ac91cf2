#include "graphs/cpu/cpu_weights.h"

#include <algorithm>

namespace glyd::cpu {
namespace {

int64_t SourceBytes(int64_t rows, int columns) { return rows * columns * int64_t{sizeof(Bf16)}; }

int64_t SourceBytes(const std::vector<Weights>& list) {
  int64_t bytes = 0;
  for (const Weights& weights : list)
    bytes += SourceBytes(weights.shape.rows, weights.shape.columns);
  return bytes;
}

}  // namespace

int64_t LeastWeightBytes(const Step& step, Layout layout) {
  size_t bytes = 0;
  for (const Weights& matrix : step.matrices) {
    bytes += std::min(StoredBytes(matrix.shape, layout, 0), matrix.shape.bf16_bytes());
  }
  for (const Weights& vector : step.vectors) bytes += vector.shape.rows * sizeof(float);
  return static_cast<int64_t>(bytes);
}

absl::StatusOr<ModelWeights> LoadWeights(const Step& step, const WeightSource& source,
                                         const ExecutorOptions& options, ThreadPool& pool,
                                         MemoryMeter& memory) {
  ModelWeights loaded;
  for (const Weights& weights : step.vectors) {
    GLYD_ASSIGN_OR_RETURN(const std::vector<float> values, ReadVector(source, weights));
    GLYD_RETURN_IF_ERROR(memory.Allocate(loaded.vectors.emplace_back(), values.size()));
    std::copy(values.begin(), values.end(), loaded.vectors.back().data());
  }

  int64_t done = SourceBytes(step.vectors);
  const int64_t total = done + SourceBytes(step.matrices);
  for (const Weights& weights : step.matrices) {
    const int64_t before = done;
    const auto read = [&](int first_row, absl::Span<Bf16> out) {
      return ReadRows(source, weights, first_row, out);
    };
    const auto progress = [&](int rows) {
      done = std::max(done, before + SourceBytes(rows, weights.shape.columns));
      return options.progress ? options.progress(done, total) : absl::OkStatus();
    };
    GLYD_ASSIGN_OR_RETURN(
        Matrix matrix, Matrix::Load({weights.shape, read, progress}, options.layout, pool, memory));
    loaded.matrices.push_back(std::move(matrix));
  }
  return loaded;
}

}  // namespace glyd::cpu
