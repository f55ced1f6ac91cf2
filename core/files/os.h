// What Glyd asks of the operating system to read files, and to replace one.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/files/shard.h"
#include "kernels/base/status.h"

namespace glyd {

// An open file or folder, which is closed with its owner.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  bool is_open() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

// What tells one version of a file from the next, short of reading it.
struct FileStamp {
  // Absent where there is no such file. Links are followed.
  static std::optional<FileStamp> Of(const std::filesystem::path& path);

  // A new hard link, owner or permission does not make a new version.
  bool IsSameVersion(const FileStamp& later) const;

  int64_t size = 0;
  std::pair<int64_t, int64_t> modified;  // in seconds and nanoseconds; a program may set it back
  std::pair<int64_t, int64_t> changed;   // none can, but a change of `attributes` moves it too
  uint64_t inode = 0;
  std::array<uint64_t, 4> attributes = {};
};

// The failure for a file that was written to, replaced or removed while it was in use.
absl::Status ChangedWhileRead(const std::filesystem::path& path);
// Not kNotFound, which would let an optional file of an unfinished download be passed over.
absl::Status LinkToNothing(const std::filesystem::path& path);
absl::Status EndsEarly(const std::filesystem::path& path, int64_t end, int64_t wanted);

// A regular file, read at any offset from any thread. Errors name the file.
class InputFile final : public Shard {
 public:
  static absl::StatusOr<InputFile> Open(const std::filesystem::path& path);

  const std::filesystem::path& path() const override { return path_; }
  int64_t size() const override { return stamp_.size; }

  // Reads exactly `bytes`, and fails if the file has been written to since it was opened. It copies
  // rather than maps, so a file that shrinks is an error, not a signal.
  absl::Status Read(int64_t offset, int64_t bytes, void* out) const override;

 private:
  explicit InputFile(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
  Descriptor descriptor_;
  FileStamp stamp_;
};

// A file that takes the place of `path`, or of what that link leads to, only once it is whole and
// on the disk. Until then it has no name, so even a killed process leaves nothing. Where the file
// system needs a name, it has a hidden one, which this object or else the next for the same `path`
// removes. Errors name `path`.
class AtomicFile {
 public:
  enum class Readers {
    kOwner,
    kAsBefore,  // those of the file that is replaced; for a new file, as the umask says
  };

  explicit AtomicFile(std::filesystem::path path, Readers readers = Readers::kOwner)
      : path_(std::move(path)), readers_(readers) {}
  ~AtomicFile();

  // Refuses to replace anything but a regular file.
  absl::Status Open();
  absl::Status Write(const void* bytes, size_t size);
  absl::Status Commit();

 private:
  static constexpr int kMaxHiddenNames = 1024;  // for writers of one path at one time

  std::string HiddenName(int number) const;

  // Calls `claim` with hidden names until it does not fail with EEXIST.
  template <class Claim>
  absl::Status TakeHiddenName(Claim claim);

  std::filesystem::path path_;
  Readers readers_;
  std::filesystem::path target_;  // `path_`, with its links followed
  std::string hidden_;            // empty while the file has no such name
  Descriptor descriptor_;
};

// A folder's entries, in order; none if it cannot be read. libstdc++'s directory_iterator would
// end the process when an allocation fails.
std::vector<std::filesystem::path> ListFolder(const std::filesystem::path& folder);

}  // namespace glyd
