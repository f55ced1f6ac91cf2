// Which of a folder's files hold its weights.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "core/checkpoint/shard.h"

namespace glyd {

inline constexpr size_t kMaxShards = 512;
inline constexpr char kIndexFile[] = "model.safetensors.index.json";

// Only the name is judged, not where it leads: the Hub's cache links every file out of its folder.
bool StaysInFolder(const std::string& name);

// model.safetensors, or failing that the files that model.safetensors.index.json names.
absl::StatusOr<std::set<std::string>> FindShardNames(const std::filesystem::path& folder);
absl::StatusOr<Shards> OpenShards(const std::filesystem::path& folder);

}  // namespace glyd
