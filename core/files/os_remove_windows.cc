// Removing folders. Nothing here allocates, so it also serves when memory has run out.
#include <cwchar>
#include <string_view>

#include "core/files/os_windows.h"

namespace glyd {
namespace {

class TreeRemover {
 public:
  // It starts with LongPath(tree), or with no name if there is no such one.
  explicit TreeRemover(const std::filesystem::path& tree) {
    constexpr std::wstring_view kDrive = LR"(\\?\)";
    constexpr std::wstring_view kShare = LR"(\\?\UNC)";
    wchar_t* const full = path_ + kShare.size();
    const DWORD room = std::size(path_) - kShare.size();
    const DWORD size = GetFullPathNameW(tree.c_str(), room, full, nullptr);
    std::wstring_view name(full, size < room ? size : 0);
    if (name.starts_with(LR"(\\)") && !name.starts_with(kDrive)) {
      Append(kShare);
      name.remove_prefix(1);
    } else if (!name.empty() && !name.starts_with(kDrive)) {
      Append(kDrive);
    }
    std::wmemmove(path_ + size_, name.data(), name.size());
    Cut(size_ + name.size());
  }

  void RemoveIfEmpty() const { RemoveDirectoryW(path_); }

  void Remove() {
    const DWORD attributes = GetFileAttributesW(path_);
    if (attributes == INVALID_FILE_ATTRIBUTES) return;
    if ((attributes & FILE_ATTRIBUTE_READONLY) != 0)
      SetFileAttributesW(path_, FILE_ATTRIBUTE_NORMAL);
    // The first of these takes a link to a folder, and the second a link to a file.
    if (RemoveDirectoryW(path_) || DeleteFileW(path_)) return;
    if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0) RemoveEntries();
    RemoveIfEmpty();
  }

 private:
  void RemoveEntries() {
    const size_t size = size_;
    WIN32_FIND_DATAW entry;
    const HANDLE listing = Append(LR"(\*)") ? FindFirstFileW(path_, &entry) : INVALID_HANDLE_VALUE;
    if (listing != INVALID_HANDLE_VALUE) {
      do {
        const std::wstring_view name = entry.cFileName;
        Cut(size + 1);
        if (name != L"." && name != L".." && Append(name)) Remove();
      } while (FindNextFileW(listing, &entry));
      FindClose(listing);
    }
    Cut(size);
  }

  bool Append(std::wstring_view text) {
    if (size_ + text.size() >= std::size(path_)) return false;
    Cut(size_ + text.copy(path_ + size_, text.size()));
    return true;
  }
  void Cut(size_t size) { path_[size_ = size] = 0; }

  wchar_t path_[1 << 15];  // Windows' longest
  size_t size_ = 0;
};

}  // namespace

void RemoveTree(const std::filesystem::path& tree) { TreeRemover(tree).Remove(); }

void RemoveIfEmpty(const std::filesystem::path& folder) { TreeRemover(folder).RemoveIfEmpty(); }

}  // namespace glyd
