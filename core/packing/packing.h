// Writes a packed folder from a Hugging Face one, and the other way round.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "kernels/base/status.h"

namespace glyd::packed {

struct PackOptions {
  bool overwrite = false;
  int threads = 1;  // 0 for one on each usable processor

  // Called on the caller's thread with the source's bytes done and their total. A failure ends the
  // work.
  std::function<absl::Status(int64_t done, int64_t total)> progress;
};

struct PackFacts {
  int64_t parameters = 0;
  int64_t source_bytes = 0;  // of the model's shards
  int64_t packed_bytes = 0;  // of their containers, and the manifest
  std::optional<double> entropy;
};

absl::StatusOr<PackFacts> Pack(const std::filesystem::path& source,
                               const std::filesystem::path& folder,
                               const PackOptions& options = {});

absl::StatusOr<PackFacts> Unpack(const std::filesystem::path& source,
                                 const std::filesystem::path& folder,
                                 const PackOptions& options = {});

}  // namespace glyd::packed
