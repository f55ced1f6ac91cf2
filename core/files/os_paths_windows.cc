#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/files/os_paths.h"
#include "core/files/os_windows.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

// With any extension too.
bool NamesDevice(absl::string_view part) {
  const std::string stem =
      absl::AsciiStrToUpper(absl::StripTrailingAsciiWhitespace(part.substr(0, part.find('.'))));
  const bool numbered = stem.size() == 4 && absl::ascii_isdigit(stem[3]) &&
                        (stem.starts_with("COM") || stem.starts_with("LPT"));
  return numbered || stem == "CON" || stem == "PRN" || stem == "AUX" || stem == "NUL" ||
         stem == "CONIN$" || stem == "CONOUT$";
}

// As a user would write it.
fs::path WithoutLongPrefix(const std::wstring& path) {
  if (path.starts_with(LR"(\\?\UNC\)")) return L"\\" + path.substr(7);
  return path.starts_with(LR"(\\?\)") ? path.substr(4) : path;
}

}  // namespace

FileKind KindOf(const fs::path& path) {
  // Opening a pipe or a device could wait, or have effects.
  const std::wstring name = LongPath(path);
  if (name.starts_with(LR"(\\.\)")) return FileKind::kOther;
  const Descriptor file = OpenFile(name, FILE_READ_ATTRIBUTES, kShareAll, OPEN_EXISTING);
  if (!file.is_open()) {
    return GetLastError() == ERROR_ACCESS_DENIED ? FileKind::kRefused : FileKind::kNone;
  }
  BY_HANDLE_FILE_INFORMATION facts;
  if (GetFileType(HandleOf(file)) != FILE_TYPE_DISK ||
      !GetFileInformationByHandle(HandleOf(file), &facts)) {
    return FileKind::kOther;
  }
  return (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? FileKind::kFolder
                                                                  : FileKind::kFile;
}

// Other reparse points, such as OneDrive's files, are not links.
bool IsLink(const fs::path& path) {
  const Descriptor file = OpenFile(LongPath(path), FILE_READ_ATTRIBUTES, kShareAll, OPEN_EXISTING,
                                   FILE_FLAG_OPEN_REPARSE_POINT);
  FILE_ATTRIBUTE_TAG_INFO facts;
  return file.is_open() &&
         GetFileInformationByHandleEx(HandleOf(file), FileAttributeTagInfo, &facts, sizeof facts) &&
         (facts.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
         IsReparseTagNameSurrogate(facts.ReparseTag);
}

bool AreSameFile(const fs::path& a, const fs::path& b) {
  return AreSameFile(HandleOf(OpenToAsk(a)), HandleOf(OpenToAsk(b)));
}

bool AreSameFile(HANDLE a, HANDLE b) {
  BY_HANDLE_FILE_INFORMATION facts[2];
  if (!GetFileInformationByHandle(a, &facts[0]) || !GetFileInformationByHandle(b, &facts[1])) {
    return false;
  }
  return facts[0].dwVolumeSerialNumber == facts[1].dwVolumeSerialNumber &&
         facts[0].nFileIndexHigh == facts[1].nFileIndexHigh &&
         facts[0].nFileIndexLow == facts[1].nFileIndexLow;
}

fs::path Absolute(const fs::path& path) {
  const std::wstring full = FetchText(
      [&](wchar_t* out, DWORD room) { return GetFullPathNameW(path.c_str(), room, out, nullptr); });
  return full.empty() ? path : fs::path(full);
}

absl::StatusOr<fs::path> Resolved(const fs::path& path) {
  fs::path rest;
  for (fs::path start = Absolute(path);; start = start.parent_path()) {
    const Descriptor file = OpenToAsk(start);
    const DWORD error = GetLastError();
    if (file.is_open()) {
      const std::wstring final_name = FetchText([&](wchar_t* out, DWORD room) {
        return GetFinalPathNameByHandleW(HandleOf(file), out, room, 0);
      });
      // Some volumes, such as RAM disks, cannot tell.
      if (!final_name.empty()) start = WithoutLongPrefix(final_name);
      return rest.empty() ? start : start / rest;
    }
    absl::Status failure = FileError(path, error);
    if (!errors::IsNotFound(failure) || !start.has_relative_path()) return failure;
    rest = rest.empty() ? start.filename() : start.filename() / rest;
  }
}

bool IsOrdinaryName(std::string_view name) {
  if (name.find_first_of(R"(\:*?"<>|)") != name.npos) return false;
  const std::vector<std::string> parts = absl::StrSplit(std::string(name), '/');
  return std::none_of(parts.begin(), parts.end(), [](const std::string& part) {
    return (part != "." && part.ends_with('.')) || part.ends_with(' ') || NamesDevice(part);
  });
}

std::optional<std::string> EnvironmentVariable(const std::string& name) {
  const fs::path wide = name;
  if (GetEnvironmentVariableW(wide.c_str(), nullptr, 0) == 0) return std::nullopt;
  return fs::path(FetchText([&](wchar_t* out, DWORD room) {
           return GetEnvironmentVariableW(wide.c_str(), out, room);
         }))
      .string();
}

std::string HomeFolder() { return EnvironmentVariable("USERPROFILE").value_or(""); }

std::string ExpandSystemVariables(const std::string& text) {
  const fs::path wide = text;
  const std::wstring expanded = FetchText(
      [&](wchar_t* out, DWORD room) { return ExpandEnvironmentStringsW(wide.c_str(), out, room); });
  return fs::path(expanded.c_str()).string();  // its count includes the final zero
}

}  // namespace glyd
