// Which of a folder's files hold its weights.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "core/files/shard.h"

namespace glyd {

inline constexpr size_t kMaxShards = 512;
inline constexpr char kSingleFile[] = "model.safetensors";
inline constexpr char kIndexFile[] = "model.safetensors.index.json";

// Only the name is judged, not where it leads: the Hub's cache links every file out of its folder.
bool StaysInFolder(const std::string& name);

// The files that an index names.
absl::StatusOr<std::set<std::string>> ReadShardNames(const std::filesystem::path& index_file);

// The names of what lies directly in the folder.
std::set<std::string> EntryNames(const std::filesystem::path& folder);

// Fails if one of `names` is an adapter, or weights that may be meant in place of the file
// `weights`. Either would be passed over, and another model would run than the user expects.
absl::Status RefuseRivalWeights(const std::filesystem::path& folder, const std::string& weights,
                                const std::set<std::string>& names);

// model.safetensors, or the files that model.safetensors.index.json names, but not both.
absl::StatusOr<std::set<std::string>> FindShardNames(const std::filesystem::path& folder);
absl::StatusOr<Shards> OpenShards(const std::filesystem::path& folder,
                                  const std::set<std::string>& names);

// For a path that lacks a checkpoint's files: an error if it is, or holds, a model in some other
// form that goes by its name.
absl::Status RefuseOtherFormats(const std::filesystem::path& path);

}  // namespace glyd
