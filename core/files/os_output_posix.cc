#include <fcntl.h>
#include <ftw.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "core/files/os_output.h"
#include "core/files/os_posix.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

absl::Status Refused(const fs::path& path, int error) {
  return errors::FileRefused(path.string(), ": ", std::generic_category().message(error));
}

absl::Status MakeFolders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  return error ? Refused(folder, error.value()) : absl::OkStatus();
}

// Folders come after what they hold, and no link is followed. Nothing is thrown, so it also serves
// when memory has run out.
int Walk(const fs::path& tree, int (*visit)(const char*, const struct stat*, int, FTW*)) {
  constexpr int kDescriptors = 8;
  return nftw(tree.c_str(), visit, kDescriptors, FTW_DEPTH | FTW_PHYS);
}

void RemoveTree(const fs::path& tree) {
  Walk(tree, [](const char* path, const struct stat*, int, FTW*) {
    std::remove(path);
    return 0;
  });
}

// Every few megabytes, starts writing to the disk and frees the cached pages that are already on
// it. Reusing those costs the kernel less than new ones, and leaves little for the last flush.
void ReleaseWritten(int descriptor, int64_t start, int64_t end) {
  constexpr int64_t kStepBytes = 8 << 20;
  constexpr int64_t kWindowBytes = 4 * kStepBytes;
  if (start / kStepBytes == end / kStepBytes) return;
  const int64_t last = end / kStepBytes * kStepBytes;
  const int64_t first = std::max<int64_t>(last - kWindowBytes, 0);
  posix_fadvise(descriptor, first, last - first, POSIX_FADV_DONTNEED);
}

// No folder can be renamed over one that another file system is mounted on.
bool IsMountPoint(const fs::path& path) {
  struct statx facts {};
  return statx(AT_FDCWD, path.c_str(), 0, 0, &facts) == 0 &&
         (facts.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

}  // namespace

Access Access::Of(const fs::path& path) {
  Access access;
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return access;
  access.mode_ = facts.st_mode & ACCESSPERMS;
  access.group_ = facts.st_gid;
  // With an access control list, these bits no longer say who is admitted.
  if (getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0) {
    access.mode_ = access.ModeFor(kNoGroup);
  }
  return access;
}

Access Access::Inside(const fs::path& folder) const {
  Access gate = Of(folder);
  gate.mode_ =
      S_IRWXU | (gate.mode_ & S_IXGRP ? S_IRWXG : 0) | (gate.mode_ & S_IXOTH ? S_IRWXO : 0);
  return And(gate);
}

void Access::Restrict(const fs::path& path) const {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return;
  const mode_t kept = S_ISDIR(facts.st_mode) ? S_IRWXU | S_ISGID | S_ISVTX : S_IRUSR;
  chmod(path.c_str(), facts.st_mode & (ModeFor(facts.st_gid) | kept));
}

absl::StatusOr<OutputFile> OutputFile::Create(const fs::path& path) {
  GLYD_RETURN_IF_ERROR(MakeFolders(path.parent_path()));
  OutputFile file(path);
  file.descriptor_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file.descriptor_.is_open()) return Refused(path, errno);
  return file;
}

absl::Status OutputFile::Write(int64_t offset, int64_t bytes, const void* data) const {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t put = pwrite(descriptor_.get(), static_cast<const char*>(data) + done,
                               static_cast<size_t>(bytes - done), offset + done);
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) return Refused(path_, errno);
    done += put;
  }
  ReleaseWritten(descriptor_.get(), offset, offset + bytes);
  return absl::OkStatus();
}

absl::Status OutputFile::Flush() const {
  return fsync(descriptor_.get()) == 0 ? absl::OkStatus() : Refused(path_, errno);
}

AtomicFolder::~AtomicFolder() {
  if (!lock_.is_open()) return;
  RemoveTree(draft_);
  if (!stranded_) RemoveTree(replaced_);
  rmdir(workplace_.c_str());
}

absl::Status AtomicFolder::Open() {
  if (IsMountPoint(path_)) {
    return errors::FileRefused(path_.string(), ": a mount point; name a folder inside it");
  }
  GLYD_RETURN_IF_ERROR(MakeFolders(path_.parent_path()));
  GLYD_RETURN_IF_ERROR(Lock());
  RemoveTree(draft_);
  RemoveTree(replaced_);
  return mkdir(draft_.c_str(), 0777) == 0 ? absl::OkStatus() : Refused(draft_, errno);
}

absl::Status AtomicFolder::Lock() {
  if (mkdir(workplace_.c_str(), 0700) != 0 && errno != EEXIST) return Refused(workplace_, errno);
  Descriptor folder(open(workplace_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder.is_open()) return Refused(workplace_, errno);
  // A file system without locks gives another error. A writer that has just finished may have
  // removed the folder that was opened.
  struct stat facts {};
  if ((flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
      (fstat(folder.get(), &facts) == 0 && facts.st_nlink == 0)) {
    return errors::Busy(path_.string(), ": another call is writing it");
  }
  lock_ = std::move(folder);
  return absl::OkStatus();
}

absl::Status AtomicFolder::Commit(bool replace, const Access& access) {
  if (struct stat facts{}; stat(path_.c_str(), &facts) == 0) {
    chmod(draft_.c_str(), (facts.st_mode & ALLPERMS) | S_IRWXU);
  }
  access.And(Access::Of(path_)).Restrict(draft_);
  Walk(draft_, [](const char* path, const struct stat*, int kind, FTW*) {
    if (kind == FTW_DP) FlushFolder(path);
    return 0;
  });
  const fs::path parent = path_.parent_path();
  const char* const draft = draft_.c_str();
  if (!replace || renameat2(AT_FDCWD, draft, AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) != 0) {
    // Network file systems cannot exchange two folders.
    if (replace && rename(path_.c_str(), replaced_.c_str()) != 0) return Refused(path_, errno);
    if (rename(draft, path_.c_str()) != 0) {
      const int error = errno;
      stranded_ = replace && rename(replaced_.c_str(), path_.c_str()) != 0;
      return Refused(path_, error);
    }
  }
  FlushFolder(parent.c_str());
  return absl::OkStatus();
}

absl::Status CheckListable(const fs::path& folder) {
  return access(folder.c_str(), R_OK | X_OK) == 0 ? absl::OkStatus() : Refused(folder, errno);
}

}  // namespace glyd
