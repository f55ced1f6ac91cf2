#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "kernels/support/os.h"

namespace glyd {
namespace {

absl::Status FileError(const std::filesystem::path& path, int error) {
  return {error == ENOENT || error == ENOTDIR ? absl::StatusCode::kNotFound
                                              : absl::StatusCode::kPermissionDenied,
          absl::StrCat(path.string(), ": ", std::generic_category().message(error))};
}

}  // namespace

absl::StatusOr<InputFile> InputFile::Open(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  const int error = errno;
  struct stat facts {};
  // Not kNotFound, which would let an optional file of an unfinished download be passed over.
  if (descriptor < 0 && error == ENOENT && lstat(path.c_str(), &facts) == 0) {
    return absl::DataLossError(
        absl::StrCat(path.string(), ": a link to a file that is gone; download it again"));
  }
  if (descriptor < 0) return FileError(path, error);
  InputFile file(path, descriptor);
  if (fstat(descriptor, &facts) != 0) return FileError(path, errno);
  if (!S_ISREG(facts.st_mode)) {
    return absl::DataLossError(absl::StrCat(path.string(), ": not a regular file"));
  }
  file.size_ = facts.st_size;
  return file;
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status InputFile::Read(int64_t offset, int64_t bytes, void* out) const {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(out) + done,
                              static_cast<size_t>(bytes - done), offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return FileError(path_, errno);
    if (got == 0) {
      return absl::DataLossError(absl::StrCat(path_.string(), ": the file ends at byte ",
                                              offset + done, " of ", offset + bytes));
    }
    done += got;
  }
  return absl::OkStatus();
}

AtomicFile::~AtomicFile() {
  if (descriptor_ < 0) return;
  close(descriptor_);
  unlink(temporary_.c_str());
}

absl::Status AtomicFile::Open() {
  if (struct stat facts{}; stat(path_.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode)) {
    return absl::PermissionDeniedError(absl::StrCat(path_.string(), ": not a regular file"));
  }
  temporary_ = (path_.parent_path() / ".glyd-XXXXXX").string();
  descriptor_ = mkostemp(temporary_.data(), O_CLOEXEC);
  return descriptor_ < 0 ? FileError(path_, errno) : absl::OkStatus();
}

absl::Status AtomicFile::Write(const void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t put = write(descriptor_, static_cast<const char*>(bytes) + done, size - done);
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) return FileError(path_, errno);
    done += put;
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) {
    return FileError(path_, errno);
  }
  close(std::exchange(descriptor_, -1));
  return absl::OkStatus();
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
  return entries;
}

}  // namespace glyd
