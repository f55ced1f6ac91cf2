// A writer holds a lock on its file. So a hidden name whose file can be locked was left by a
// process that is gone.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "core/files/os.h"
#include "core/files/os_output.h"
#include "core/files/os_posix.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

// The last link may lead to a file that does not exist yet.
fs::path FollowLinks(fs::path path) {
  constexpr int kMaxLinks = 40;
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

fs::path FolderOf(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

bool HasName(int descriptor, const std::string& name) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && lstat(name.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

// Returns whether there was such a file.
bool RemoveIfAbandoned(const std::string& name) {
  const Descriptor file(open(name.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file.is_open()) return false;
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0 && HasName(file.get(), name)) unlink(name.c_str());
  return true;
}

// -1 where the file system has no such files, or /proc is not mounted.
int CreateNameless(const fs::path& folder, mode_t mode) {
  if (access("/proc/self/fd", X_OK) != 0) return -1;
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (descriptor >= 0) flock(descriptor, LOCK_EX | LOCK_NB);
  return descriptor;
}

int CreateNamed(const std::string& name, mode_t mode) {
  const int descriptor = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) return -1;
  // Until it is locked, another writer may take it for abandoned.
  const bool taken = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (!taken && HasName(descriptor, name)) return descriptor;
  close(descriptor);
  errno = EEXIST;
  return -1;
}

}  // namespace

AtomicFile::~AtomicFile() {
  if (descriptor_.is_open() && !hidden_.empty()) unlink(hidden_.c_str());
}

template <class Claim>
absl::Status AtomicFile::TakeHiddenName(Claim claim) {
  for (int number = 0;; ++number) {
    std::string name = HiddenName(number);
    if (claim(name)) {
      hidden_ = std::move(name);
      return absl::OkStatus();
    }
    if (errno != EEXIST || number == kMaxHiddenNames) return FileError(path_, errno);
  }
}

absl::Status AtomicFile::Open() {
  // The system refuses here a link that it is unsafe to follow, such as a stranger's in /tmp.
  struct stat old {};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  if (!replaces && errno != ENOENT) return FileError(path_, errno);
  if (replaces && !S_ISREG(old.st_mode)) {
    return errors::FileRefused(path_.string(), ": not a regular file");
  }
  target_ = FollowLinks(path_);
  for (int number = 0; RemoveIfAbandoned(HiddenName(number));) ++number;

  const bool as_before = readers_ == Readers::kAsBefore;
  if (as_before && replaces && access(path_.c_str(), W_OK) != 0) return FileError(path_, errno);
  const mode_t mode = as_before && !replaces ? 0666 : 0600;
  descriptor_ = Descriptor(CreateNameless(FolderOf(target_), mode));
  if (!descriptor_.is_open()) {
    GLYD_RETURN_IF_ERROR(TakeHiddenName([&](const std::string& name) {
      descriptor_ = Descriptor(CreateNamed(name, mode));
      return descriptor_.is_open();
    }));
  }
  if (as_before && replaces) {
    const bool same_group = fchown(descriptor_.get(), old.st_uid, old.st_gid) == 0 ||
                            fchown(descriptor_.get(), geteuid(), old.st_gid) == 0;
    fchmod(descriptor_.get(),
           Access::Of(path_).ModeFor(same_group ? old.st_gid : Access::kNoGroup));
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Write(const void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t put =
        write(descriptor_.get(), static_cast<const char*>(bytes) + done, size - done);
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) return FileError(path_, errno);
    done += put;
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit() {
  // Nothing may be allocated once the file is in place.
  const fs::path folder = FolderOf(target_);
  // The only way to give a name to a file that has none, without privileges.
  const std::string nameless = absl::StrCat("/proc/self/fd/", descriptor_.get());
  const auto link_as = [&](const std::string& name) {
    return linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  if (fsync(descriptor_.get()) != 0) return FileError(path_, errno);
  // A link replaces nothing, so a file that replaces another has a hidden name for a moment.
  if (hidden_.empty() && !link_as(target_.native())) GLYD_RETURN_IF_ERROR(TakeHiddenName(link_as));
  if (!hidden_.empty()) {
    // Some network file systems keep locks to one machine, so another's writer may have the name.
    if (!HasName(descriptor_.get(), hidden_)) {
      hidden_.clear();
      return errors::Busy(path_.string(), ": another call is writing it");
    }
    if (rename(hidden_.c_str(), target_.c_str()) != 0) return FileError(path_, errno);
  }
  descriptor_ = Descriptor();
  FlushFolder(folder.c_str());
  return absl::OkStatus();
}

}  // namespace glyd
