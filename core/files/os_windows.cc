#include "core/files/os_windows.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/files/os_paths.h"
#include "kernels/base/os_error_windows.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostBytesInCall = 1 << 30;

std::optional<FileStamp> StampOf(const Descriptor& file) {
  BY_HANDLE_FILE_INFORMATION facts;
  FILE_BASIC_INFO times;
  if (!GetFileInformationByHandle(HandleOf(file), &facts) ||
      !GetFileInformationByHandleEx(HandleOf(file), FileBasicInfo, &times, sizeof times)) {
    return std::nullopt;
  }
  const auto split = [](LARGE_INTEGER ticks) {
    constexpr int64_t kInSecond = 10'000'000;
    return std::pair<int64_t, int64_t>(ticks.QuadPart / kInSecond,
                                       ticks.QuadPart % kInSecond * 100);
  };
  // Indexers and scanners move a file's time of change, so its identity stands in for that.
  const uint64_t index = uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow;
  return FileStamp{.size = int64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow,
                   .modified = split(times.LastWriteTime),
                   .changed = {facts.nFileIndexHigh, facts.nFileIndexLow},
                   .inode = index};
}

OVERLAPPED At(int64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

}  // namespace

std::wstring LongPath(const fs::path& path) {
  if (path.native().starts_with(LR"(\\?\)")) return fs::path(path).make_preferred().native();
  const std::wstring full = Absolute(path).native();
  if (full.empty() || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

Descriptor OpenFile(const std::wstring& long_path, DWORD access, DWORD sharing, DWORD creation,
                    DWORD flags, PSECURITY_DESCRIPTOR security) {
  SECURITY_ATTRIBUTES attributes{sizeof attributes, security, /*bInheritHandle=*/FALSE};
  return Descriptor(
      HandleToLong(CreateFileW(long_path.c_str(), access, sharing, &attributes, creation,
                               flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr)));
}

Descriptor OpenToAsk(const fs::path& path) {
  return OpenFile(LongPath(path), FILE_READ_ATTRIBUTES, kShareAll, OPEN_EXISTING);
}

absl::Status FileError(const fs::path& path, DWORD error) {
  const bool absent = error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND;
  return {absent ? errors::kNotFound : errors::kFileRefused,
          absl::StrCat(path.string(), ": ", DescribeError(error))};
}

DWORD WriteAt(const Descriptor& file, int64_t offset, int64_t bytes, const void* data) {
  for (int64_t done = 0; done < bytes;) {
    OVERLAPPED place = At(offset == kAtEnd ? offset : offset + done);
    DWORD put = 0;
    if (!WriteFile(HandleOf(file), static_cast<const char*>(data) + done,
                   static_cast<DWORD>(std::min(bytes - done, kMostBytesInCall)), &put, &place)) {
      return GetLastError();
    }
    done += put;
  }
  return ERROR_SUCCESS;
}

// The caller may be about to ask why something failed.
Descriptor::~Descriptor() {
  if (!is_open()) return;
  const DWORD error = GetLastError();
  CloseHandle(HandleOf(*this));
  SetLastError(error);
}

std::optional<FileStamp> FileStamp::Of(const fs::path& path) {
  const Descriptor file = OpenToAsk(path);
  return file.is_open() ? StampOf(file) : std::nullopt;
}

// Nobody can write to the file while it is open, so no read has to check that it is unchanged.
absl::StatusOr<InputFile> InputFile::Open(const fs::path& path) {
  if (KindOf(path) > FileKind::kFile) return errors::Damaged(path.string(), ": not a regular file");
  InputFile file(path);
  const std::wstring name = LongPath(path);
  // Without FILE_FLAG_OVERLAPPED, threads would read in turns.
  file.descriptor_ = OpenFile(name, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE,
                              OPEN_EXISTING, FILE_FLAG_OVERLAPPED);
  const auto stamp = file.descriptor_.is_open() ? StampOf(file.descriptor_) : std::nullopt;
  if (!stamp) {
    const DWORD error = GetLastError();
    if (error == ERROR_SHARING_VIOLATION) return ChangedWhileRead(path);
    return !Exists(path) && IsLink(path) ? LinkToNothing(path) : FileError(path, error);
  }
  file.stamp_ = *stamp;
  return file;
}

absl::Status InputFile::Read(int64_t offset, int64_t bytes, void* out) const {
  const HANDLE ended = CreateEventW(nullptr, TRUE, FALSE, nullptr);
  if (ended == nullptr) return FileError(path_, GetLastError());
  const absl::Cleanup close_event = [ended] { CloseHandle(ended); };
  for (int64_t done = 0; done < bytes;) {
    OVERLAPPED place = At(offset + done);
    place.hEvent = ended;
    const auto wanted = static_cast<DWORD>(std::min(bytes - done, kMostBytesInCall));
    DWORD got = 0;
    const bool began =
        ReadFile(HandleOf(descriptor_), static_cast<char*>(out) + done, wanted, nullptr, &place) ||
        GetLastError() == ERROR_IO_PENDING;
    if (!began || !GetOverlappedResult(HandleOf(descriptor_), &place, &got, /*bWait=*/TRUE)) {
      if (GetLastError() != ERROR_HANDLE_EOF) return FileError(path_, GetLastError());
    }
    if (got == 0) return EndsEarly(path_, offset + done, offset + bytes);
    done += got;
  }
  return absl::OkStatus();
}

std::vector<fs::path> ListFolder(const fs::path& folder) {
  std::vector<fs::path> entries;
  if (folder.empty()) return entries;
  WIN32_FIND_DATAW entry;
  const HANDLE listing = FindFirstFileW(LongPath(folder / "*").c_str(), &entry);
  if (listing == INVALID_HANDLE_VALUE) return entries;
  const absl::Cleanup close_listing = [listing] { FindClose(listing); };
  do {
    const std::wstring_view name = entry.cFileName;
    if (name != L"." && name != L"..") entries.push_back(folder / name);
  } while (FindNextFileW(listing, &entry));
  std::sort(entries.begin(), entries.end());
  return entries;
}

}  // namespace glyd
