#include "core/files/os_posix.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/files/os.h"

namespace glyd {
namespace {

FileStamp StampOf(const struct stat& facts) {
  return {.size = facts.st_size,
          .modified = {facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec},
          .changed = {facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec},
          .inode = facts.st_ino,
          .attributes = {facts.st_nlink, facts.st_mode, facts.st_uid, facts.st_gid}};
}

}  // namespace

absl::Status FileError(const std::filesystem::path& path, int error) {
  return {error == ENOENT || error == ENOTDIR ? errors::kNotFound : errors::kFileRefused,
          absl::StrCat(path.string(), ": ", std::generic_category().message(error))};
}

void FlushFolder(const char* folder) {
  const Descriptor descriptor(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (descriptor.is_open()) fsync(descriptor.get());
}

Descriptor::~Descriptor() {
  if (is_open()) close(number_);
}

std::optional<FileStamp> FileStamp::Of(const std::filesystem::path& path) {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 ? std::optional(StampOf(facts)) : std::nullopt;
}

absl::StatusOr<InputFile> InputFile::Open(const std::filesystem::path& path) {
  InputFile file(path);
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  const int error = errno;
  struct stat facts {};
  if (descriptor < 0 && error == ENOENT && lstat(path.c_str(), &facts) == 0) {
    return LinkToNothing(path);
  }
  if (descriptor < 0) return FileError(path, error);
  file.descriptor_ = Descriptor(descriptor);
  if (fstat(descriptor, &facts) != 0) return FileError(path, errno);
  if (!S_ISREG(facts.st_mode)) return errors::Damaged(path.string(), ": not a regular file");
  file.stamp_ = StampOf(facts);
  return file;
}

absl::Status InputFile::Read(int64_t offset, int64_t bytes, void* out) const {
  int64_t done = 0;
  while (done < bytes) {
    const ssize_t got = pread(descriptor_.get(), static_cast<char*>(out) + done,
                              static_cast<size_t>(bytes - done), offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return FileError(path_, errno);
    if (got == 0) break;
    done += got;
  }
  // After the read, because a write sets the time before it changes any byte.
  struct stat facts {};
  if (fstat(descriptor_.get(), &facts) != 0) return FileError(path_, errno);
  if (facts.st_size != stamp_.size || StampOf(facts).modified != stamp_.modified) {
    return ChangedWhileRead(path_);
  }
  return done >= bytes ? absl::OkStatus() : EndsEarly(path_, offset + done, offset + bytes);
}

std::vector<std::filesystem::path> ListFolder(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  DIR* const listing = opendir(folder.c_str());
  if (listing == nullptr) return entries;
  const absl::Cleanup close_listing = [listing] { closedir(listing); };
  while (const dirent* entry = readdir(listing)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") entries.push_back(folder / name);
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

}  // namespace glyd
