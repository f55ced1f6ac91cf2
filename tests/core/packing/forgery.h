// Makes a packed folder's checksums agree with whatever it holds, to reach the checks behind them.
#pragma once

#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>

#include "core/checkpoint/manifest.h"
#include "core/files/os.h"
#include "core/files/safetensors.h"
#include "tests/support/testing.h"

namespace glyd::packed {

inline void Overwrite(const std::filesystem::path& file, std::string_view bytes) {
  // Some file systems flush a file that is truncated and written again.
  std::filesystem::remove(file);
  std::ofstream(file, std::ios::binary) << bytes;
}

inline std::vector<StoredTensor> TensorsOrNone(const std::filesystem::path& container) {
  absl::StatusOr<InputFile> file = InputFile::Open(container);
  if (!file.ok()) return {};
  return ReadSafetensorsHeader(*file).value_or(std::vector<StoredTensor>());
}

inline void ResealPart(Part& part, char* stored, int64_t bytes) {
  if (part.block_values == 0) return;
  const int64_t table = bytes - part.blocks() * int64_t{sizeof(BlockEntry)};
  if (table < 0) return;
  BlockEntry entry;
  for (int64_t place = table, offset = 0; place < bytes; place += sizeof entry) {
    std::memcpy(&entry, stored + place, sizeof entry);
    if (offset + entry.bytes <= table) entry.checksum = Checksum(stored + offset, entry.bytes);
    std::memcpy(stored + place, &entry, sizeof entry);
    offset += entry.bytes;
  }
  part.checksum = Checksum(stored + table, bytes - table);
}

// Writes `manifest` too.
inline void Reseal(const std::filesystem::path& folder, Manifest manifest) {
  for (int container = 0; container < std::ssize(manifest.containers); ++container) {
    const std::filesystem::path file = folder / ContainerName(container);
    const std::vector<StoredTensor> tensors = TensorsOrNone(file);
    if (tensors.empty()) continue;
    std::string bytes = ReadWholeFile(file);
    manifest.containers[container] = {std::ssize(bytes), Checksum(bytes.data(), tensors[0].offset)};
    for (const StoredTensor& tensor : tensors) {
      for (Part& part : manifest.parts) {
        if (part.name == tensor.name) ResealPart(part, &bytes[tensor.offset], tensor.bytes);
      }
    }
    Overwrite(file, bytes);
  }
  Overwrite(folder / kManifestName, WriteManifest(manifest));
}

}  // namespace glyd::packed
