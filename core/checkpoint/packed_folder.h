// Reads a packed folder as the files that it was made from. Nothing in it is trusted.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "core/checkpoint/manifest.h"
#include "core/files/os.h"

namespace glyd::packed {

// Whether the folder has a manifest, sound or not.
bool IsPacked(const std::filesystem::path& folder);

class PackedFolder : public std::enable_shared_from_this<PackedFolder> {
 public:
  // Checks all but the blocks themselves, which are checked whenever they are read, and the copies.
  static absl::StatusOr<std::shared_ptr<const PackedFolder>> Open(
      const std::filesystem::path& folder);

  const Manifest& manifest() const { return manifest_; }

  // One of the manifest's files. It keeps this object alive.
  std::unique_ptr<const Shard> Restore(const PackedFile& file) const;

 private:
  class RestoredFile;

  struct Block {
    int64_t offset;  // in the container
    BlockEntry entry;
  };

  absl::Status OpenContainer(int container);
  absl::Status ListBlocks(int index, int64_t offset, int64_t bytes);
  absl::Status ReadPart(int index, int64_t offset, absl::Span<uint8_t> out) const;
  absl::Status DamagedPart(const Part& part, std::string_view problem) const;

  std::filesystem::path folder_;
  Manifest manifest_;
  std::vector<InputFile> containers_;
  std::vector<std::vector<Block>> blocks_;  // by part
};

// The model's shards, having checked the other files that loading reads.
absl::StatusOr<Shards> OpenPackedShards(const std::filesystem::path& folder);

}  // namespace glyd::packed
