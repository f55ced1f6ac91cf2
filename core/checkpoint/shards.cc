#include "core/checkpoint/shards.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/checkpoint/json_field.h"
#include "core/checkpoint/other_formats.h"
#include "core/packed/manifest.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

constexpr char kSingleFile[] = "model.safetensors";

absl::StatusOr<std::set<std::string>> ReadShardNames(const fs::path& index_file) {
  GLYD_ASSIGN_OR_RETURN(const JsonField index, JsonField::Read(index_file));
  const JsonField weight_map = index["weight_map"].Required();
  std::set<std::string> names;
  for (const auto& [tensor, shard] : weight_map.Members()) {
    const std::string name = shard.String();
    if (!StaysInFolder(name)) {
      shard.Fail(absl::StatusCode::kDataLoss,
                 "names \"" + Printable(name) + "\", which is not a file inside the folder");
      break;
    }
    names.insert(fs::path(name).lexically_normal().string());
    if (names.size() > kMaxShards) {
      weight_map.Fail(absl::StatusCode::kFailedPrecondition,
                      absl::StrCat("names more shards than the limit of ", kMaxShards));
      break;
    }
  }
  GLYD_RETURN_IF_ERROR(index.status());
  return names;
}

}  // namespace

bool StaysInFolder(const std::string& name) {
  constexpr size_t kLongestName = 255;
  if (name.empty() || name.size() > kLongestName) return false;
  if (std::any_of(name.begin(), name.end(), absl::ascii_iscntrl)) return false;
  const fs::path path = name;
  for (const fs::path& part : path) {
    if (part == "..") return false;
  }
  return !path.has_root_path();
}

absl::StatusOr<std::set<std::string>> FindShardNames(const fs::path& folder) {
  std::error_code ignored;
  if (fs::exists(folder / kSingleFile, ignored)) return std::set<std::string>{kSingleFile};
  if (fs::exists(folder / kIndexFile, ignored)) return ReadShardNames(folder / kIndexFile);
  if (fs::exists(folder / packed::ContainerName(0), ignored)) {
    return absl::NotFoundError(absl::StrCat(folder.string(), ": a packed model without its ",
                                            packed::kManifestName, "; copy or pack it again"));
  }
  GLYD_RETURN_IF_ERROR(RefuseOtherFormats(folder));
  return absl::NotFoundError(absl::StrCat(folder.string(), ": has neither ", kSingleFile, " nor ",
                                          kIndexFile, "; download the model again"));
}

absl::StatusOr<Shards> OpenShards(const fs::path& folder) {
  GLYD_ASSIGN_OR_RETURN(const std::set<std::string> names, FindShardNames(folder));
  Shards files;
  for (const std::string& name : names) {
    absl::StatusOr<InputFile> file = InputFile::Open(folder / name);
    if (absl::IsNotFound(file.status())) {
      return absl::NotFoundError(absl::StrCat((folder / name).string(), ": this shard is missing, ",
                                              "though ", kIndexFile,
                                              " names it; download it again"));
    }
    GLYD_RETURN_IF_ERROR(file.status());
    files.push_back(std::make_unique<PlainShard>(*std::move(file)));
  }
  return files;
}

}  // namespace glyd
