// Applies a model's tensors to activations. Each is read as it is used, and none is kept.
#pragma once

#include <cstdint>
#include <vector>

#include "bench/witness/plain_values.h"
#include "graphs/weight_source.h"
#include "kernels/cpu/thread_pool.h"

namespace glyd::plain {

class Weights {
 public:
  Weights(const ModelSpec& spec, const WeightSource& source, cpu::ThreadPool& pool)
      : spec_(spec), source_(source), pool_(pool) {}

  // The first failure to read. After one, results have the right sizes and mean nothing.
  const absl::Status& status() const { return status_; }

  Values All(const TensorInfo& tensor);
  Rows Lookup(const TensorInfo& table, const std::vector<int32_t>& tokens);
  Rows Times(const Linear& linear, const Rows& x);

  // The RMS norm of each run of the norm's length. An absent norm changes nothing.
  Rows Normed(Rows x, const TensorInfo& norm);
  // The same with the given weights, to which no offset is added.
  Rows NormedWith(Rows x, const Values& weights) const;

 private:
  Values Read(const TensorInfo& tensor, int64_t first, int64_t count);

  const ModelSpec& spec_;
  const WeightSource& source_;
  cpu::ThreadPool& pool_;
  absl::Status status_;
};

}  // namespace glyd::plain
