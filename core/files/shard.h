// The bytes of a safetensors file, which lies on the disk or is restored from a packed folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "kernels/base/status.h"

namespace glyd {

class Shard {
 public:
  virtual ~Shard() = default;

  virtual const std::filesystem::path& path() const = 0;
  virtual int64_t size() const = 0;

  // Reads exactly `bytes`, on any thread.
  virtual absl::Status Read(int64_t offset, int64_t bytes, void* out) const = 0;
};

using Shards = std::vector<std::unique_ptr<const Shard>>;

// Is shown a piece of a range, and how far into the range it starts.
using Visit = std::function<absl::Status(int64_t done, absl::Span<const uint8_t> piece)>;

// Reads a range of any size a piece at a time, which in a packed folder also checks it.
absl::Status ReadThrough(const Shard& file, int64_t offset, int64_t bytes, const Visit& visit = {});

}  // namespace glyd
