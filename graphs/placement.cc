#include "graphs/placement.h"

#include "kernels/layouts/sizes.h"

namespace glyd {

Placement Place(const Step& step, WeightsId matrix, const ExecutorOptions& options) {
  // A step reads one row of the embedding table for each token, unless it is the head too.
  const bool only_looked_up = matrix == step.embed.table && matrix != step.head.matrix;
  if (options.host_embedding && only_looked_up) return {Layout::kBf16, true};
  return {options.layout, false};
}

int64_t TypicalWeightBytes(const Step& step, const ExecutorOptions& options, bool on_host) {
  size_t bytes = 0;
  for (WeightsId id = 0; id < std::ssize(step.matrices); ++id) {
    const Placement place = Place(step, id, options);
    if (place.on_host == on_host) bytes += EstimatedBytes(step.matrices[id].shape, place.layout);
  }
  for (const Weights& vector : step.vectors) {
    if (!on_host) bytes += RoundUp(vector.shape.rows, kTileColumns) * sizeof(float);
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace glyd
