#include <cstdlib>

#include "core/files/os_paths.h"

namespace glyd {

namespace fs = std::filesystem;

FileKind KindOf(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error == std::errc::permission_denied) return FileKind::kRefused;
  if (!fs::exists(status)) return FileKind::kNone;
  if (fs::is_directory(status)) return FileKind::kFolder;
  return fs::is_regular_file(status) ? FileKind::kFile : FileKind::kOther;
}

bool IsLink(const fs::path& path) {
  std::error_code ignored;
  return fs::is_symlink(path, ignored);
}

bool AreSameFile(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

fs::path Absolute(const fs::path& path) {
  std::error_code error;
  fs::path absolute = fs::absolute(path, error);
  return error ? path : absolute;
}

absl::StatusOr<fs::path> Resolved(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  fs::path resolved = error ? absolute : fs::weakly_canonical(absolute, error);
  if (error) return errors::FileRefused(path.string(), ": ", error.message());
  return resolved;
}

bool IsOrdinaryName(std::string_view) { return true; }

std::optional<std::string> EnvironmentVariable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

std::string HomeFolder() { return EnvironmentVariable("HOME").value_or(""); }

std::string ExpandSystemVariables(const std::string& text) { return text; }

}  // namespace glyd
