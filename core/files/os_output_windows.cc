#include "core/files/os_output.h"
#include "core/files/os_paths.h"
#include "core/files/os_windows.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

absl::Status Refused(const fs::path& path, DWORD error) {
  return errors::FileRefused(FileError(path, error).message());
}

absl::Status MakeFolders(const fs::path& folder) {
  if (IsFolder(folder)) return absl::OkStatus();
  if (folder.has_relative_path()) GLYD_RETURN_IF_ERROR(MakeFolders(folder.parent_path()));
  if (CreateDirectoryW(LongPath(folder).c_str(), nullptr)) return absl::OkStatus();
  const DWORD error = GetLastError();
  return IsFolder(folder) ? absl::OkStatus() : Refused(folder, error);
}

// Returns 0 or an error. A folder cannot move while a file in it is open, and virus scanners and
// indexers open new files for a moment.
DWORD Move(const std::wstring& from, const std::wstring& to) {
  constexpr int kAttempts = 50;
  constexpr DWORD kPauseMilliseconds = 100;
  for (int attempt = 1;; ++attempt) {
    if (MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_WRITE_THROUGH)) return ERROR_SUCCESS;
    const DWORD error = GetLastError();
    const bool in_use = error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION;
    if (!in_use || attempt == kAttempts) return error;
    Sleep(kPauseMilliseconds);
  }
}

}  // namespace

// It is shared with nobody, so that nobody opens it before its permissions are set.
absl::StatusOr<OutputFile> OutputFile::Create(const fs::path& path) {
  GLYD_RETURN_IF_ERROR(MakeFolders(path.parent_path()));
  OutputFile file(path);
  file.descriptor_ = OpenFile(LongPath(path), GENERIC_WRITE, 0, CREATE_NEW);
  if (!file.descriptor_.is_open()) return Refused(path, GetLastError());
  return file;
}

absl::Status OutputFile::Write(int64_t offset, int64_t bytes, const void* data) const {
  const DWORD error = WriteAt(descriptor_, offset, bytes, data);
  return error == ERROR_SUCCESS ? absl::OkStatus() : Refused(path_, error);
}

absl::Status OutputFile::Flush() const {
  return FlushFileBuffers(HandleOf(descriptor_)) ? absl::OkStatus()
                                                 : Refused(path_, GetLastError());
}

AtomicFolder::~AtomicFolder() {
  if (!lock_.is_open()) return;
  RemoveTree(draft_);
  if (!stranded_) RemoveTree(replaced_);
  lock_ = Descriptor();
  RemoveIfEmpty(workplace_);
}

absl::Status AtomicFolder::Open() {
  if (!path_.has_relative_path()) {
    return errors::FileRefused(path_.string(), ": a whole drive; name a folder inside it");
  }
  GLYD_RETURN_IF_ERROR(Lock());
  RemoveTree(draft_);
  RemoveTree(replaced_);
  return CreateDirectoryW(LongPath(draft_).c_str(), nullptr) ? absl::OkStatus()
                                                             : Refused(draft_, GetLastError());
}

absl::Status AtomicFolder::Lock() {
  if (IsLink(workplace_)) return errors::FileRefused(workplace_.string(), ": a link");
  const std::wstring lock = LongPath(workplace_ / "lock");
  GLYD_RETURN_IF_ERROR(MakeFolders(workplace_));
  lock_ = OpenFile(lock, GENERIC_WRITE, 0, OPEN_ALWAYS, FILE_FLAG_DELETE_ON_CLOSE);
  if (lock_.is_open()) return absl::OkStatus();
  // A writer that has just finished may have removed the workplace.
  const DWORD error = GetLastError();
  if (error != ERROR_SHARING_VIOLATION && error != ERROR_PATH_NOT_FOUND) {
    return Refused(workplace_, error);
  }
  return errors::Busy(path_.string(), ": another call is writing it");
}

// Windows cannot exchange two folders, so for a moment neither is in place.
absl::Status AtomicFolder::Commit(bool replace, const Access& access) {
  access.And(Access::Of(path_)).Restrict(draft_);
  const std::wstring place = LongPath(path_);
  const std::wstring draft = LongPath(draft_);
  const std::wstring aside = LongPath(replaced_);
  if (!replace) {
    RemoveDirectoryW(place.c_str());  // only an empty one goes
  } else if (const DWORD error = Move(place, aside); error != ERROR_SUCCESS) {
    return Refused(path_, error);
  }
  const DWORD error = Move(draft, place);
  if (error == ERROR_SUCCESS) return absl::OkStatus();
  stranded_ = replace && Move(aside, place) != ERROR_SUCCESS;
  return Refused(path_, error);
}

absl::Status CheckListable(const fs::path& folder) {
  const Descriptor opened =
      OpenFile(LongPath(folder), FILE_LIST_DIRECTORY, kShareAll, OPEN_EXISTING);
  return opened.is_open() ? absl::OkStatus() : Refused(folder, GetLastError());
}

}  // namespace glyd
