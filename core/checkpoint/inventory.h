// Which files make up a model, and whether its folder has them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "core/checkpoint/manifest.h"
#include "core/checkpoint/shards.h"

namespace glyd {

// The files that sentence-transformers adds to an embedding model's own folder.
inline constexpr char kModulesFile[] = "modules.json";
inline constexpr char kEmbeddingSettingsFile[] = "config_sentence_transformers.json";
inline constexpr char kTransformerModuleFile[] = "sentence_bert_config.json";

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
                                                    kModulesFile,
                                                    kEmbeddingSettingsFile,
                                                    kTransformerModuleFile,
                                                    kIndexFile,
                                                    packed::kManifestName};

// One step of an embedding model, such as its pooling.
struct Module {
  std::string settings_file() const { return path + "/config.json"; }

  std::string type;  // a Python class
  std::string path;  // a subfolder, with no final slash; empty for the model's own folder
};

// Those that modules.json lists, in order.
absl::StatusOr<std::vector<Module>> ReadModules(const std::filesystem::path& folder);

// The files that loading looks for, by what the folder's manifest, or its index and modules, say.
absl::StatusOr<std::set<std::string>> FilesToLoad(const std::filesystem::path& folder);

// Fails unless the folder has the files of one whole set of weights. No weight is read.
absl::Status CheckWeightFiles(const std::filesystem::path& folder);

}  // namespace glyd
