#include <random>

#include "absl/strings/str_cat.h"
#include "tools/client/os_windows.h"
#include "tools/client/scratch.h"

namespace glyd::cli {

Scratch::Scratch(const std::filesystem::path& parent) {
  const auto temporary = [](wchar_t* out, DWORD room) { return GetTempPathW(room, out); };
  std::random_device random;
  path_ = (parent.empty() ? std::filesystem::path(FetchText(temporary)) : parent) /
          absl::StrCat("glyd-", absl::Hex(random()), absl::Hex(random()));
  if (!CreateDirectoryW(LongPath(path_).c_str(), nullptr)) {
    const DWORD error = GetLastError();
    ThrowWindowsError(error, "cannot make " + path_.string());
  }
}

Scratch::~Scratch() { RemoveTree(path_); }

}  // namespace glyd::cli
