// Notices that files which belong together were not all read in the same state.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "core/files/os.h"

namespace glyd {

class FolderWatch {
 public:
  explicit FolderWatch(const std::filesystem::path& folder);

  // Call it before the file is opened. The file need not exist.
  void Add(const std::string& name);

  // Fails if a file has been written to, replaced, removed or made since it was added.
  absl::Status Check() const;

 private:
  std::filesystem::path folder_;  // absolute, since the host may change its working folder
  std::map<std::filesystem::path, std::optional<FileStamp>> stamps_;
};

}  // namespace glyd
