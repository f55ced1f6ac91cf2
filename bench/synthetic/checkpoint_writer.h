// Writes weights as a sharded Hugging Face checkpoint, so that loading can be measured.
#pragma once

#include <cstdint>
#include <filesystem>

#include "graphs/model_spec.h"
#include "graphs/weight_source.h"
#include "kernels/base/status.h"

namespace glyd {

// Fills `folder` with a copy of `config_file`, which `spec` was read from, bf16 shards and their
// index. A shard passes `shard_bytes` only to hold one large tensor.
absl::Status WriteCheckpoint(const std::filesystem::path& config_file, const ModelSpec& spec,
                             const WeightSource& source, const std::filesystem::path& folder,
                             int64_t shard_bytes = int64_t{1} << 30);

}  // namespace glyd
