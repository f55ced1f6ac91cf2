// Which files make up a model, and whether its folder has them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>

#include "core/checkpoint/manifest.h"
#include "core/checkpoint/shards.h"

namespace glyd {

// Beside the shards, the files that make up a loaded model.
inline constexpr const char* kDescriptionFiles[] = {"config.json",
                                                    "generation_config.json",
                                                    "tokenizer.json",
                                                    "tokenizer_config.json",
                                                    "special_tokens_map.json",
                                                    "added_tokens.json",
                                                    "chat_template.jinja",
                                                    "chat_template.json",
                                                    "additional_chat_templates/tool_use.jinja",
                                                    kIndexFile,
                                                    packed::kManifestName};

// The files that loading looks for, by what the folder's index or manifest says, if it has one.
absl::StatusOr<std::set<std::string>> FilesToLoad(const std::filesystem::path& folder);

// Fails unless the folder has the files of one whole set of weights. No weight is read.
absl::Status CheckWeightFiles(const std::filesystem::path& folder);

}  // namespace glyd
