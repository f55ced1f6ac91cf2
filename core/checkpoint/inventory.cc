#include "core/checkpoint/inventory.h"

#include "core/checkpoint/packed_folder.h"

namespace glyd {

absl::StatusOr<std::set<std::string>> FilesToLoad(const std::filesystem::path& folder) {
  std::set<std::string> names(std::begin(kDescriptionFiles), std::end(kDescriptionFiles));
  // A copy without it would run the base model where the original is refused.
  names.insert("adapter_config.json");
  if (packed::IsPacked(folder)) {
    GLYD_ASSIGN_OR_RETURN(const packed::Manifest manifest, packed::ReadManifest(folder));
    for (size_t i = 0; i < manifest.containers.size(); ++i) names.insert(packed::ContainerName(i));
    for (const packed::CopiedFile& copy : manifest.copies) names.insert(copy.name);
    return names;
  }
  names.insert(kSingleFile);
  absl::StatusOr<std::set<std::string>> shards = ReadShardNames(folder / kIndexFile);
  if (errors::IsNotFound(shards.status())) return names;
  GLYD_RETURN_IF_ERROR(shards.status());
  names.merge(*shards);
  return names;
}

absl::Status CheckWeightFiles(const std::filesystem::path& folder) {
  if (packed::IsPacked(folder)) return packed::PackedFolder::Open(folder).status();
  GLYD_ASSIGN_OR_RETURN(const std::set<std::string> names, FindShardNames(folder));
  return OpenShards(folder, names).status();
}

}  // namespace glyd
