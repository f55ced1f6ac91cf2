#include "core/files/folder_watch.h"

#include "core/files/os_paths.h"

namespace glyd {

FolderWatch::FolderWatch(const std::filesystem::path& folder) : folder_(Absolute(folder)) {}

void FolderWatch::Add(const std::string& name) {
  const std::filesystem::path file = folder_ / name;
  stamps_.emplace(file, FileStamp::Of(file));
}

absl::Status FolderWatch::Check() const {
  for (const auto& [file, before] : stamps_) {
    const std::optional<FileStamp> now = FileStamp::Of(file);
    if (before && now ? !before->IsSameVersion(*now) : before || now) return ChangedWhileRead(file);
  }
  return absl::OkStatus();
}

}  // namespace glyd
