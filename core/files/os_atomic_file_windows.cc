// The file has a hidden name, and is marked to be deleted until the moment before it is renamed. So
// the system removes it if the process is killed.
#include <cstring>
#include <vector>

#include "core/files/os_paths.h"
#include "core/files/os_windows.h"

#include <aclapi.h>  // after windows.h

namespace glyd {
namespace {

bool MarkForDeletion(const Descriptor& file, bool marked) {
  FILE_DISPOSITION_INFO disposition{marked};
  return SetFileInformationByHandle(HandleOf(file), FileDispositionInfo, &disposition,
                                    sizeof disposition);
}

Security SecurityOf(const std::filesystem::path& path) {
  const Descriptor file = OpenFile(LongPath(path), READ_CONTROL, kShareAll, OPEN_EXISTING);
  PSECURITY_DESCRIPTOR found = nullptr;
  GetSecurityInfo(HandleOf(file), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr,
                  nullptr, nullptr, &found);
  return found != nullptr ? Security(found, LocalFree) : OwnerOnly();
}

}  // namespace

AtomicFile::~AtomicFile() = default;

absl::Status AtomicFile::Open() {
  const FileKind kind = KindOf(path_);
  if (kind > FileKind::kFile || !path_.has_filename()) {
    return errors::FileRefused(path_.string(), ": not a regular file");
  }
  GLYD_ASSIGN_OR_RETURN(target_, Resolved(path_));
  const bool replaces = kind == FileKind::kFile;
  if (replaces && (GetFileAttributesW(LongPath(target_).c_str()) & FILE_ATTRIBUTE_READONLY) != 0) {
    return FileError(path_, ERROR_ACCESS_DENIED);
  }

  Security security(nullptr, LocalFree);
  if (readers_ == Readers::kOwner || replaces) {
    security = readers_ == Readers::kOwner ? OwnerOnly() : SecurityOf(target_);
    if (security == nullptr) return FileError(path_, GetLastError());
  }
  for (int number = 0;; ++number) {
    const std::wstring name = LongPath(HiddenName(number));
    DeleteFileW(name.c_str());  // fails for one that another writer holds
    descriptor_ = OpenFile(name, GENERIC_WRITE | DELETE, 0, CREATE_NEW, 0, security.get());
    if (descriptor_.is_open()) break;
    // A file that is marked for deletion denies all access.
    const DWORD error = GetLastError();
    const bool taken = error == ERROR_FILE_EXISTS || error == ERROR_SHARING_VIOLATION ||
                       error == ERROR_ACCESS_DENIED || error == ERROR_DELETE_PENDING;
    if (!taken || number == kMaxHiddenNames) return FileError(path_, error);
  }
  return MarkForDeletion(descriptor_, true) ? absl::OkStatus() : FileError(path_, GetLastError());
}

absl::Status AtomicFile::Write(const void* bytes, size_t size) {
  const DWORD error = WriteAt(descriptor_, kAtEnd, static_cast<int64_t>(size), bytes);
  return error == ERROR_SUCCESS ? absl::OkStatus() : FileError(path_, error);
}

absl::Status AtomicFile::Commit() {
  const std::wstring name = LongPath(target_);
  const size_t name_bytes = name.size() * sizeof(wchar_t);
  std::vector<std::byte> request(sizeof(FILE_RENAME_INFO) + name_bytes);
  const auto rename = [&](FILE_INFO_BY_HANDLE_CLASS kind, DWORD flags) {
    std::memcpy(request.data(), &flags, sizeof flags);
    return SetFileInformationByHandle(HandleOf(descriptor_), kind, request.data(),
                                      static_cast<DWORD>(request.size()));
  };
  reinterpret_cast<FILE_RENAME_INFO*>(request.data())->FileNameLength =
      static_cast<DWORD>(name_bytes);
  std::memcpy(&request[offsetof(FILE_RENAME_INFO, FileName)], name.data(), name_bytes);

  // The newer call also replaces a file that is being read, but only NTFS has it.
  constexpr auto kRenameEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr DWORD kReplace = 1;
  constexpr DWORD kEvenIfOpen = 2;
  if (FlushFileBuffers(HandleOf(descriptor_)) && MarkForDeletion(descriptor_, false) &&
      (rename(kRenameEx, kReplace | kEvenIfOpen) || rename(FileRenameInfo, kReplace))) {
    descriptor_ = Descriptor();
    return absl::OkStatus();
  }
  const DWORD error = GetLastError();
  MarkForDeletion(descriptor_, true);
  return FileError(path_, error);
}

}  // namespace glyd
