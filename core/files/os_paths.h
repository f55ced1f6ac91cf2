// What Glyd asks of the operating system about names. std::filesystem's own questions do not serve:
// on Windows they fail past 260 characters, and know nothing of links.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/base/status.h"

namespace glyd {

enum class FileKind { kNone, kRefused, kFile, kFolder, kOther };

// Links are followed. kRefused where this user may not find out.
FileKind KindOf(const std::filesystem::path& path);

inline bool IsFolder(const std::filesystem::path& path) {
  return KindOf(path) == FileKind::kFolder;
}
inline bool Exists(const std::filesystem::path& path) { return KindOf(path) >= FileKind::kFile; }

bool IsLink(const std::filesystem::path& path);

// A link that leads nowhere counts, so that an unfinished download is reported, not passed over.
inline bool IsPresent(const std::filesystem::path& path) { return Exists(path) || IsLink(path); }

// Whether both exist and are one file or folder.
bool AreSameFile(const std::filesystem::path& a, const std::filesystem::path& b);

// The path itself if the current folder is unknown.
std::filesystem::path Absolute(const std::filesystem::path& path);

// Absolute, with no link or dot. Its end need not exist.
absl::StatusOr<std::filesystem::path> Resolved(const std::filesystem::path& path);

// False for a relative name, with / between its parts, that this system would take for something
// else than a file of just that name: on Windows, "a\b", "a:b", "a." or "NUL".
bool IsOrdinaryName(std::string_view name);

std::optional<std::string> EnvironmentVariable(const std::string& name);

// What Python, and so the Hub's client, puts for a tilde.
std::string HomeFolder();

// Whether it starts with a tilde and one of this system's slashes.
inline bool IsUnderTilde(std::string_view path) {
  constexpr char kNative[] = {'~', std::filesystem::path::preferred_separator, '\0'};
  return path.starts_with("~/") || path.starts_with(kNative);
}

// On Windows, replaces each %NAME%.
std::string ExpandSystemVariables(const std::string& text);

}  // namespace glyd
