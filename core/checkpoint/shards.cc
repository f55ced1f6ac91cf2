#include "core/checkpoint/shards.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/checkpoint/manifest.h"
#include "core/files/json_field.h"
#include "core/files/os.h"
#include "core/files/os_paths.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

bool IsAdapter(const std::string& name) {
  return name == "adapter_config.json" || name == "adapter_model.safetensors" ||
         name == "adapter_model.bin" || name == "adapters.safetensors";
}

bool IsNumberedShard(const std::string& name) {
  return name.starts_with("model-") && name.ends_with(".safetensors") &&
         name.find("-of-") != name.npos;
}

absl::Status TwoSetsOfWeights(const fs::path& folder, const std::string& one,
                              const std::string& other) {
  return errors::Damaged(
      folder.string(), ": it holds two sets of weights, ", one, " and ", other,
      "; one may be left from an earlier save, so move away the one that is not wanted");
}

// transformers leaves the index behind when it saves one file over shards, and the one file behind
// when it saves shards.
absl::StatusOr<std::set<std::string>> ChooseBetweenFileAndIndex(const fs::path& folder) {
  absl::StatusOr<std::set<std::string>> indexed = ReadShardNames(folder / kIndexFile);
  for (const std::string& name : indexed.value_or(std::set<std::string>())) {
    if (name == kSingleFile || !Exists(folder / name)) continue;
    if (indexed->contains(kSingleFile)) return indexed;
    return TwoSetsOfWeights(folder, kSingleFile,
                            absl::StrCat("the shards of ", kIndexFile, ", such as ", name));
  }
  return std::set<std::string>{kSingleFile};
}

}  // namespace

bool StaysInFolder(const std::string& name) {
  constexpr size_t kLongestName = 255;
  if (name.empty() || name.size() > kLongestName) return false;
  if (std::any_of(name.begin(), name.end(), absl::ascii_iscntrl)) return false;
  if (!IsOrdinaryName(name)) return false;
  const fs::path path = name;
  return !path.has_root_path() && std::count(path.begin(), path.end(), "..") == 0;
}

absl::StatusOr<std::set<std::string>> ReadShardNames(const fs::path& index_file) {
  GLYD_ASSIGN_OR_RETURN(const JsonField index, JsonField::Read(index_file));
  const JsonField weight_map = index["weight_map"].Required();
  std::set<std::string> names;
  weight_map.ForEachMember([&](const std::string&, const JsonField& shard) {
    const std::string name = shard.String();
    if (!StaysInFolder(name)) {
      return shard.Fail(errors::kDamaged,
                        "names \"" + Printable(name) + "\", which is not a file inside the folder");
    }
    names.insert(fs::path(name).lexically_normal().generic_string());
    if (names.size() > kMaxShards) {
      weight_map.Fail(errors::kPastLimit,
                      absl::StrCat("names more shards than the limit of ", kMaxShards));
    }
  });
  GLYD_RETURN_IF_ERROR(index.status());
  return names;
}

std::set<std::string> EntryNames(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::path& entry : ListFolder(folder)) names.insert(entry.filename().string());
  return names;
}

absl::Status RefuseRivalWeights(const fs::path& folder, const std::string& weights,
                                const std::set<std::string>& names) {
  std::vector<std::string> adapter;
  std::copy_if(names.begin(), names.end(), std::back_inserter(adapter), IsAdapter);
  if (!adapter.empty()) {
    return errors::Unsupported(
        folder.string(), ": it holds an adapter (", absl::StrJoin(adapter, ", "),
        ") beside the weights of ", weights, ", and adapters are not supported; merge it in with ",
        "PEFT's merge_and_unload, or move it away to run these weights as they are");
  }
  for (const std::string& name : names) {
    const bool rival = weights == packed::kManifestName
                           ? name == kSingleFile || IsNumberedShard(name)
                           : weights == kSingleFile && IsNumberedShard(name);
    if (rival) return TwoSetsOfWeights(folder, weights, Printable(name));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::set<std::string>> FindShardNames(const fs::path& folder) {
  const bool single = Exists(folder / kSingleFile);
  if (single || Exists(folder / kIndexFile)) {
    GLYD_ASSIGN_OR_RETURN(std::set<std::string> names, single
                                                           ? ChooseBetweenFileAndIndex(folder)
                                                           : ReadShardNames(folder / kIndexFile));
    const char* const weights = single && names.size() == 1 ? kSingleFile : kIndexFile;
    GLYD_RETURN_IF_ERROR(RefuseRivalWeights(folder, weights, EntryNames(folder)));
    return names;
  }
  if (Exists(folder / packed::ContainerName(0))) {
    return errors::NotFound(folder.string(), ": a packed model without its ", packed::kManifestName,
                            "; copy or pack it again");
  }
  GLYD_RETURN_IF_ERROR(RefuseOtherFormats(folder));
  return errors::NotFound(folder.string(), ": has neither ", kSingleFile, " nor ", kIndexFile,
                          "; download the model again");
}

absl::StatusOr<Shards> OpenShards(const fs::path& folder, const std::set<std::string>& names) {
  Shards files;
  for (const std::string& name : names) {
    absl::StatusOr<InputFile> file = InputFile::Open(folder / name);
    if (errors::IsNotFound(file.status())) {
      return errors::NotFound((folder / name).string(), ": this shard is missing, ", "though ",
                              kIndexFile, " names it; download it again");
    }
    GLYD_RETURN_IF_ERROR(file.status());
    files.push_back(std::make_unique<InputFile>(*std::move(file)));
  }
  return files;
}

}  // namespace glyd
