#include "core/checkpoint/packed_folder.h"

#include <algorithm>
#include <string>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "core/checkpoint/shards.h"
#include "core/files/json_field.h"
#include "core/files/os_paths.h"
#include "core/files/safetensors.h"

namespace glyd::packed {
namespace {

namespace fs = std::filesystem;

bool IsReadByLoading(const std::string& name) {
  return name.ends_with(".jinja") || (name.ends_with(".json") && name.find('/') == name.npos);
}

absl::Status CheckSize(const Shard& file, int64_t bytes) {
  if (file.size() == bytes) return absl::OkStatus();
  return Damaged(file.path(), absl::StrCat(file.size() < bytes ? "truncated: " : "", "it has ",
                                           file.size(), " bytes and should have ", bytes));
}

absl::Status CheckHeader(const Shard& file, int64_t bytes, uint64_t checksum) {
  std::string header(bytes, '\0');
  GLYD_RETURN_IF_ERROR(file.Read(0, bytes, header.data()));
  if (Checksum(header.data(), header.size()) == checksum) return absl::OkStatus();
  return Damaged(file.path(), "its header does not match its checksum");
}

// In the folder, and among the files that were packed.
absl::Status CheckForRivals(const fs::path& folder, const Manifest& manifest) {
  std::set<std::string> names;
  std::vector<std::string> shards;
  for (const PackedFile& file : manifest.files) {
    if (file.weights) shards.push_back(file.name);
    if (!file.weights) names.insert(file.name);
  }
  for (const CopiedFile& copy : manifest.copies) names.insert(copy.name);
  const absl::Status inside =
      RefuseRivalWeights(folder, shards.size() == 1 ? shards[0] : kIndexFile, names);
  if (inside.ok()) return RefuseRivalWeights(folder, kManifestName, EntryNames(folder));
  return {inside.code(), absl::StrCat(inside.message(), " (unpack the model first)")};
}

}  // namespace

class PackedFolder::RestoredFile final : public Shard {
 public:
  RestoredFile(std::shared_ptr<const PackedFolder> folder, const PackedFile& file)
      : folder_(std::move(folder)), parts_(file.parts), path_(folder_->folder_ / file.name) {
    for (const int part : parts_) {
      starts_.push_back(starts_.back() + folder_->manifest_.parts[part].source_bytes());
    }
  }

  const fs::path& path() const override { return path_; }
  int64_t size() const override { return starts_.back(); }

  absl::Status Read(int64_t offset, int64_t bytes, void* out) const override {
    if (offset < 0 || bytes > size() - offset) {
      return Damaged(path_, absl::StrCat("it ends at byte ", size(), " of ", offset + bytes));
    }
    absl::Span<uint8_t> rest(static_cast<uint8_t*>(out), bytes);
    size_t place = std::upper_bound(starts_.begin(), starts_.end(), offset) - starts_.begin() - 1;
    for (; !rest.empty(); offset = starts_[++place]) {
      const absl::Span<uint8_t> piece = rest.subspan(0, starts_[place + 1] - offset);
      GLYD_RETURN_IF_ERROR(folder_->ReadPart(parts_[place], offset - starts_[place], piece));
      rest.remove_prefix(piece.size());
    }
    return absl::OkStatus();
  }

 private:
  const std::shared_ptr<const PackedFolder> folder_;
  const std::vector<int> parts_;
  const fs::path path_;
  std::vector<int64_t> starts_ = {0};
};

bool IsPacked(const fs::path& folder) { return IsPresent(folder / kManifestName); }

absl::StatusOr<std::shared_ptr<const PackedFolder>> PackedFolder::Open(const fs::path& folder) {
  auto opened = std::make_shared<PackedFolder>();
  opened->folder_ = folder;
  GLYD_ASSIGN_OR_RETURN(opened->manifest_, ReadManifest(folder));
  opened->blocks_.resize(opened->manifest_.parts.size());
  for (int container = 0; container < std::ssize(opened->manifest_.containers); ++container) {
    GLYD_RETURN_IF_ERROR(opened->OpenContainer(container));
  }
  return opened;
}

absl::Status PackedFolder::OpenContainer(int container) {
  GLYD_ASSIGN_OR_RETURN(InputFile input, InputFile::Open(folder_ / ContainerName(container)));
  const InputFile& file = containers_.emplace_back(std::move(input));
  // First, because it knows a Git LFS pointer from a truncated file.
  GLYD_ASSIGN_OR_RETURN(const std::vector<StoredTensor> tensors, ReadSafetensorsHeader(file));
  const Container& expected = manifest_.containers[container];
  GLYD_RETURN_IF_ERROR(CheckSize(file, expected.bytes));
  GLYD_RETURN_IF_ERROR(
      CheckHeader(file, tensors.empty() ? file.size() : tensors[0].offset, expected.checksum));

  std::unordered_map<std::string_view, const StoredTensor*> unclaimed;
  for (const StoredTensor& tensor : tensors) unclaimed[tensor.name] = &tensor;
  for (int index = 0; index < std::ssize(manifest_.parts); ++index) {
    const Part& part = manifest_.parts[index];
    if (part.container != container) continue;
    const auto found = unclaimed.extract(part.name);
    if (!found) return DamagedPart(part, "is missing");
    GLYD_RETURN_IF_ERROR(ListBlocks(index, found.mapped()->offset, found.mapped()->bytes));
  }
  if (unclaimed.empty()) return absl::OkStatus();
  return Damaged(file.path(), Printable(unclaimed.begin()->first) + " is not in the manifest");
}

absl::Status PackedFolder::ListBlocks(int index, int64_t offset, int64_t bytes) {
  constexpr int64_t kEntryBytes = sizeof(BlockEntry);
  const Part& part = manifest_.parts[index];
  const int64_t table_bytes = part.blocks() * kEntryBytes;
  if (part.values + table_bytes > bytes) return DamagedPart(part, "is too small for its values");
  const int64_t table = offset + bytes - table_bytes;
  std::vector<BlockEntry> entries(part.blocks());
  GLYD_RETURN_IF_ERROR(containers_[part.container].Read(table, table_bytes, entries.data()));
  if (Checksum(entries.data(), table_bytes) != part.checksum) {
    return DamagedPart(part, "does not match its checksum");
  }
  blocks_[index].reserve(entries.size());
  int64_t left = part.values;
  for (const BlockEntry& entry : entries) {
    const int64_t values = std::min(left, part.block_values);
    if (entry.bytes < FewestBlockBytes(values) || entry.bytes > MostBlockBytes(part.type, values)) {
      return DamagedPart(part, "has a block of an impossible size");
    }
    blocks_[index].push_back({offset, entry});
    offset += entry.bytes;
    left -= values;
  }
  return offset == table ? absl::OkStatus() : DamagedPart(part, "is not filled by its blocks");
}

absl::Status PackedFolder::ReadPart(int index, int64_t offset, absl::Span<uint8_t> out) const {
  const Part& part = manifest_.parts[index];
  const int64_t stride = part.block_values * BytesPerValue(part.type);
  std::vector<uint8_t> stored;
  std::vector<uint8_t> spare;  // for a block that is wanted only in part
  for (int64_t number = offset / stride, skip = offset % stride; !out.empty(); ++number, skip = 0) {
    const Block& block = blocks_[index][number];
    stored.resize(block.entry.bytes);
    GLYD_RETURN_IF_ERROR(
        containers_[part.container].Read(block.offset, block.entry.bytes, stored.data()));
    if (Checksum(stored.data(), stored.size()) != block.entry.checksum) {
      return DamagedPart(part, absl::StrCat("does not match its checksum in block ", number));
    }
    const size_t size = std::min(stride, part.source_bytes() - number * stride);
    const size_t wanted = std::min(size - skip, out.size());
    const bool whole = wanted == size;
    if (!whole) spare.resize(size);
    if (!DecodeBlock(part.type, stored, {whole ? out.data() : spare.data(), size})) {
      return DamagedPart(part, absl::StrCat("cannot be decoded in block ", number));
    }
    if (!whole) std::copy_n(&spare[skip], wanted, out.data());
    out.remove_prefix(wanted);
  }
  return absl::OkStatus();
}

absl::Status PackedFolder::DamagedPart(const Part& part, std::string_view problem) const {
  return Damaged(containers_[part.container].path(),
                 absl::StrCat(Printable(part.name), " ", std::string(problem)));
}

std::unique_ptr<const Shard> PackedFolder::Restore(const PackedFile& file) const {
  return std::make_unique<RestoredFile>(shared_from_this(), file);
}

absl::StatusOr<Shards> OpenPackedShards(const fs::path& folder) {
  GLYD_ASSIGN_OR_RETURN(const auto packed, PackedFolder::Open(folder));
  GLYD_RETURN_IF_ERROR(CheckForRivals(folder, packed->manifest()));
  for (const CopiedFile& copy : packed->manifest().copies) {
    if (IsReadByLoading(copy.name)) GLYD_RETURN_IF_ERROR(CheckCopy(folder, copy));
  }
  Shards shards;
  for (const PackedFile& file : packed->manifest().files) {
    if (file.weights) {
      shards.push_back(packed->Restore(file));
    } else if (IsReadByLoading(file.name)) {
      const std::unique_ptr<const Shard> index = packed->Restore(file);
      GLYD_RETURN_IF_ERROR(ReadThrough(*index, 0, index->size()));
    }
  }
  return shards;
}

}  // namespace glyd::packed
