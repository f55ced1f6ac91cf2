// Writes weights as a sharded Hugging Face checkpoint, so that loading can be measured.
#pragma once

#include <cstdint>
#include <filesystem>
#include <ostream>
#include <vector>

#include "core/families/storage.h"
#include "graphs/model_spec.h"
#include "graphs/weight_source.h"
#include "kernels/base/status.h"

namespace glyd {

// The tensors of such a checkpoint, under the names that it stores them by.
std::vector<FileTensor> ListStored(const ModelSpec& spec, const Storage& storage);

// Writes one of them as raw bf16. The caller checks `out` afterwards.
absl::Status WriteValues(const FileTensor& stored, const WeightSource& source, std::ostream& out);

// Fills `folder` with a copy of `config_file`, which `spec` was read from, bf16 shards and their
// index. A shard passes `shard_bytes` only to hold one large tensor.
absl::Status WriteCheckpoint(const std::filesystem::path& config_file, const ModelSpec& spec,
                             const WeightSource& source, const std::filesystem::path& folder,
                             int64_t shard_bytes = int64_t{1} << 30);

}  // namespace glyd
