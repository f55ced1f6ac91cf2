#include "core/checkpoint/inventory.h"

#include "core/checkpoint/packed_folder.h"
#include "core/files/json_field.h"

namespace glyd {

absl::StatusOr<std::vector<Module>> ReadModules(const std::filesystem::path& folder) {
  constexpr size_t kMaxModules = 16;
  GLYD_ASSIGN_OR_RETURN(const JsonField list, JsonField::ReadList(folder / kModulesFile));
  std::vector<Module> modules;
  for (const JsonField& entry : list.Items(kMaxModules)) {
    const JsonField given = entry["path"].Required();
    std::string path = given.String();
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    if (path.starts_with("./")) path.erase(0, 2);
    if (path == ".") path.clear();
    if (!path.empty() && !StaysInFolder(path)) {
      given.Fail(errors::kDamaged,
                 "is \"" + Printable(path) + "\", which is not inside the model's folder");
    }
    modules.push_back({entry["type"].Required().String(), std::move(path)});
  }
  GLYD_RETURN_IF_ERROR(list.status());
  return modules;
}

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
  // A load succeeds whatever is wrong with modules.json.
  const absl::StatusOr<std::vector<Module>> modules = ReadModules(folder);
  if (errors::IsOutOfMemory(modules.status())) return modules.status();
  for (const Module& module : modules.value_or(std::vector<Module>())) {
    if (module.path.empty()) continue;
    names.insert({module.settings_file(), module.path + "/" + kSingleFile});
  }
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
