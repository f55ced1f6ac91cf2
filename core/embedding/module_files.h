// The files of a sentence-transformers model's modules, in a plain folder or a packed one.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "core/checkpoint/packed_folder.h"
#include "core/files/folder_watch.h"
#include "core/files/json_field.h"

namespace glyd {

class ModuleFiles {
 public:
  static absl::StatusOr<ModuleFiles> Open(const std::filesystem::path& folder);

  absl::StatusOr<JsonField> Settings(const std::string& name);
  // The same, but a file that is not there is an empty object.
  absl::StatusOr<JsonField> OptionalSettings(const std::string& name);

  // The safetensors file of the module in the subfolder `path`.
  absl::StatusOr<std::unique_ptr<const Shard>> Weights(const std::string& path);

  absl::Status CheckUnchanged() const { return watch_.Check(); }

 private:
  explicit ModuleFiles(const std::filesystem::path& folder) : folder_(folder), watch_(folder) {}

  std::filesystem::path folder_;
  FolderWatch watch_;
  std::shared_ptr<const packed::PackedFolder> packed_;  // null for a plain folder
};

}  // namespace glyd
