// What Glyd asks of the operating system to write a folder of files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <utility>

#include "core/files/os.h"
#include "kernels/base/status.h"

namespace glyd {

// Who may use a file or a folder. By default, anyone.
class Access {
 public:
  static constexpr int64_t kNoGroup = -1;

  // Links are followed. What does not exist restricts nobody.
  static Access Of(const std::filesystem::path& path);

  // Those of these who can also pass through `folder`.
  Access Inside(const std::filesystem::path& folder) const;

  // Only those whom both admit.
  Access And(const Access& other) const;

  // The widest permission bits for a file of `group` that admit nobody else.
  uint32_t ModeFor(int64_t group) const;

  // Takes from the permissions of `path` what these do not allow. Its owner can still read it, and
  // change it if it is a folder. A file system that has no permissions, such as FAT, is left alone.
  void Restrict(const std::filesystem::path& path) const;

 private:
  uint32_t mode_ = 0777;
  int64_t group_ = kNoGroup;
};

// A new file, written at any offset. Errors name the file.
class OutputFile {
 public:
  // Makes the folders above it too, and refuses a file that exists.
  static absl::StatusOr<OutputFile> Create(const std::filesystem::path& path);

  absl::Status Write(int64_t offset, int64_t bytes, const void* data) const;

  // Returns once what was written is on the disk.
  absl::Status Flush() const;

 private:
  explicit OutputFile(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
  Descriptor descriptor_;
};

// A folder that appears at `path` only once it is whole. Until then it lies in PATH.glyd-partial,
// which is removed with this object, or by the next one if the process is killed.
class AtomicFolder {
 public:
  // `path` is absolute, and is not a link.
  explicit AtomicFolder(std::filesystem::path path);
  ~AtomicFolder();

  const std::filesystem::path& workplace() const { return workplace_; }

  // Where the files go, each of them flushed.
  const std::filesystem::path& draft() const { return draft_; }

  // kBusy if another writer is at work on the same path.
  absl::Status Open();

  // Takes the place of nothing or of an empty folder; with `replace`, of any folder. It keeps that
  // folder's permissions, as far as `access` allows.
  absl::Status Commit(bool replace, const Access& access);

 private:
  absl::Status Lock();

  const std::filesystem::path path_;
  const std::filesystem::path workplace_;
  const std::filesystem::path draft_;
  const std::filesystem::path replaced_;
  Descriptor lock_;
  bool stranded_ = false;  // The folder that was moved aside could not be moved back, so it stays.
};

// ListFolder cannot tell a folder that it may not read from an empty one.
absl::Status CheckListable(const std::filesystem::path& folder);

}  // namespace glyd
