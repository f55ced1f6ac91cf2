// How a source folder's files are cut into parts, decided before anything is written.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "core/checkpoint/manifest.h"
#include "core/files/folder_watch.h"
#include "core/files/shard.h"
#include "core/packing/destination.h"

namespace glyd::packed {

// Where a part's bytes come from.
struct Origin {
  const Shard* file;
  int64_t offset;
  bool weight;  // the model computes with it, so it must be exactly bf16
};

struct Plan {
  FolderWatch watch;  // of the source's files
  FileNames source_files;
  int64_t total_bytes = 0;
  int64_t duplicate_bytes = 0;  // those of them that no part stores a second time
  Manifest manifest;            // less its checksums and stored sizes
  std::vector<Origin> origins;  // by part
  Shards inputs;
};

// Refuses whatever would not load. It reads whole tensors only to see if two are the same.
absl::StatusOr<Plan> PlanPacking(const std::filesystem::path& source, const PackOptions& options);

}  // namespace glyd::packed
