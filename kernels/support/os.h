// What Glyd asks of the operating system to read files, and to replace one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "kernels/support/status.h"

namespace glyd {

// A regular file, read at any offset from any thread. Errors name the file.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const std::filesystem::path& path);

  InputFile(InputFile&& other) noexcept
      : path_(std::move(other.path_)),
        descriptor_(std::exchange(other.descriptor_, -1)),
        size_(other.size_) {}
  InputFile& operator=(InputFile&&) = delete;
  ~InputFile();

  const std::filesystem::path& path() const { return path_; }
  int64_t size() const { return size_; }

  // Reads exactly `bytes`. It copies rather than maps, so a file that shrinks is an error, not a
  // signal.
  absl::Status Read(int64_t offset, int64_t bytes, void* out) const;

 private:
  InputFile(std::filesystem::path path, int descriptor)
      : path_(std::move(path)), descriptor_(descriptor) {}

  std::filesystem::path path_;
  int descriptor_;
  int64_t size_ = 0;
};

// A file that takes the place of `path` only once it is whole and on the disk. Until then it has
// another name, and is removed with this object. Only its owner may read it. Errors name `path`.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path) : path_(std::move(path)) {}
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // Refuses to replace anything but a regular file.
  absl::Status Open();
  absl::Status Write(const void* bytes, size_t size);
  absl::Status Commit();

 private:
  std::filesystem::path path_;
  std::string temporary_;
  int descriptor_ = -1;
};

// A folder's entries, in no order; none if it cannot be read. libstdc++'s directory_iterator would
// end the process when an allocation fails.
std::vector<std::filesystem::path> ListFolder(const std::filesystem::path& folder);

}  // namespace glyd
