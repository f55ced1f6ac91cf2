// glyd-packed.json, which says what a packed folder holds. docs/packed-models.md specifies it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/checkpoint/block.h"
#include "core/files/shard.h"
#include "kernels/base/status.h"

namespace glyd::packed {

inline constexpr char kManifestName[] = "glyd-packed.json";
inline constexpr int kFormatVersion = 1;

inline constexpr int64_t kMaxBlockValues = 1 << 20;
inline constexpr size_t kMaxContainers = 1024;
inline constexpr size_t kMaxFiles = 10000;

// A part's blocks are followed by one of these for each.
#pragma pack(push, 1)
struct BlockEntry {
  uint32_t bytes;
  uint64_t checksum;
};
#pragma pack(pop)

struct Container {
  int64_t bytes = 0;
  uint64_t checksum = 0;  // of all that precedes its tensors
};

// A source tensor, or other bytes of a source file, stored as one tensor of a container.
struct Part {
  std::string name;
  int container = 0;
  ValueType type = ValueType::kByte;
  int64_t values = 0;
  int64_t block_values = 0;
  uint64_t checksum = 0;  // of its block entries

  int64_t blocks() const { return CeilDiv(values, block_values); }
  int64_t source_bytes() const { return values * BytesPerValue(type); }
};

// A source file that is its parts, one after another.
struct PackedFile {
  std::string name;
  bool weights = false;  // it is one of the model's shards
  std::vector<int> parts;
};

// A source file that lies in the packed folder as it was.
struct CopiedFile {
  std::string name;
  int64_t bytes = 0;
  uint64_t checksum = 0;
};

struct Manifest {
  int64_t parameters = 0;
  std::vector<Container> containers;
  std::vector<Part> parts;
  std::vector<PackedFile> files;
  std::vector<CopiedFile> copies;

  int64_t SourceBytes(const PackedFile& file) const;
};

uint64_t Checksum(const void* bytes, size_t size);

// "packed-00001.safetensors" for container 0.
std::string ContainerName(size_t container);

std::string WriteManifest(const Manifest& manifest);

// Every name stays inside the folder, and every index and size is in range.
absl::StatusOr<Manifest> ReadManifest(const std::filesystem::path& folder);

// Reads the file, showing each piece to `visit`.
absl::StatusOr<CopiedFile> DescribeCopy(const std::filesystem::path& folder,
                                        const std::string& name, const Visit& visit = {});

// The same, and fails at the end if the file is not the one that was packed.
absl::Status CheckCopy(const std::filesystem::path& folder, const CopiedFile& copy,
                       const Visit& visit = {});

// A stored file's damage, with what to do about it.
absl::Status Damaged(const std::filesystem::path& file, std::string_view problem);

}  // namespace glyd::packed
