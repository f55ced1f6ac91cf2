// What the Windows implementations of os.h, os_paths.h and os_output.h share.
#pragma once

#include <windows.h>

#include <filesystem>
#include <memory>
#include <string>

#include "core/files/os.h"

namespace glyd {

inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

// In the form that lifts the limit of 260 characters.
std::wstring LongPath(const std::filesystem::path& path);

// A handle has 32 bits that matter, so a Descriptor holds one.
inline HANDLE HandleOf(const Descriptor& file) { return LongToHandle(file.get()); }

// Opens folders too. Where it fails, GetLastError() says why.
Descriptor OpenFile(const std::wstring& long_path, DWORD access, DWORD sharing, DWORD creation,
                    DWORD flags = 0, PSECURITY_DESCRIPTOR security = nullptr);

// Enough to ask about it.
Descriptor OpenToAsk(const std::filesystem::path& path);

bool AreSameFile(HANDLE a, HANDLE b);

// As much of it as can be removed. No link is followed.
void RemoveTree(const std::filesystem::path& tree);
void RemoveIfEmpty(const std::filesystem::path& folder);

// An error of GetLastError() as a failure that names the file.
absl::Status FileError(const std::filesystem::path& path, DWORD error);

// Returns 0 or an error.
inline constexpr int64_t kAtEnd = -1;
DWORD WriteAt(const Descriptor& file, int64_t offset, int64_t bytes, const void* data);

// From a function that fills a buffer, and returns the room it needs if that is more. Empty where
// it fails.
std::wstring FetchText(auto fill) {
  std::wstring text;
  for (DWORD size = MAX_PATH; size >= text.size();) {
    text.resize(size + 1);
    size = fill(text.data(), static_cast<DWORD>(text.size()));
    if (size < text.size()) return text.substr(0, size);
  }
  return {};
}

// Permissions for this user, the system and its administrators alone. Null where that fails.
using Security = std::unique_ptr<void, decltype(&LocalFree)>;
Security OwnerOnly();

}  // namespace glyd
