// The parts of os.h and os_output.h that are the same on every system.
#include "core/files/os.h"

#include <functional>

#include "absl/strings/str_cat.h"
#include "core/files/os_output.h"

namespace glyd {

// The inode alone proves nothing: some file systems give a file a new number when it is not open.
bool FileStamp::IsSameVersion(const FileStamp& later) const {
  return size == later.size && modified == later.modified &&
         (changed == later.changed || (inode == later.inode && attributes != later.attributes));
}

absl::Status ChangedWhileRead(const std::filesystem::path& path) {
  return errors::Damaged(
      path.string(), ": it changed while it was being read; try again once nothing is writing it");
}

absl::Status LinkToNothing(const std::filesystem::path& path) {
  return errors::Damaged(path.string(), ": a link to a file that is gone; download it again");
}

absl::Status EndsEarly(const std::filesystem::path& path, int64_t end, int64_t wanted) {
  return errors::Damaged(path.string(), ": the file ends at byte ", end, " of ", wanted);
}

// The target's own name may leave no room for more.
std::string AtomicFile::HiddenName(int number) const {
  const size_t hash = std::hash<std::string>()(target_.filename().string());
  return (target_.parent_path() / absl::StrCat(".glyd-", absl::Hex(hash), "-", number)).string();
}

Access Access::And(const Access& other) const {
  Access both;
  // The group is that of one whose permissions depend on it.
  both.group_ = ModeFor(kNoGroup) != mode_ ? group_ : other.group_;
  both.mode_ = ModeFor(both.group_) & other.ModeFor(both.group_);
  return both;
}

uint32_t Access::ModeFor(int64_t group) const {
  if (group == group_ && group != kNoGroup) return mode_;
  const uint32_t anyone = mode_ & (mode_ >> 3) & 07;
  return (mode_ & 0700) | anyone << 3 | anyone;
}

AtomicFolder::AtomicFolder(std::filesystem::path path)
    : path_(std::move(path)),
      workplace_(path_.string() + ".glyd-partial"),
      draft_(workplace_ / "new"),
      replaced_(workplace_ / "old") {}

}  // namespace glyd
