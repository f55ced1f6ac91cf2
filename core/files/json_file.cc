#include "core/files/json_file.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "kernels/support/os.h"

namespace glyd {

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path, int64_t max_bytes) {
  GLYD_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  if (file.size() > max_bytes) {
    return absl::FailedPreconditionError(
        absl::StrCat(path.string(), ": ", file.size(), " bytes is over the limit of ", max_bytes));
  }
  std::string text(static_cast<size_t>(file.size()), '\0');
  GLYD_RETURN_IF_ERROR(file.Read(0, file.size(), text.data()));
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.starts_with("version https://git-lfs")) {
    return absl::DataLossError(absl::StrCat(
        path.string(), ": a Git LFS pointer, not the file; run `git lfs pull` or `hf download`"));
  }
  return text;
}

absl::StatusOr<Json> ParseJson(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    return absl::DataLossError(error.what());
  }
}

absl::StatusOr<Json> ReadJsonObject(const std::filesystem::path& path, int64_t max_bytes) {
  GLYD_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, max_bytes));
  absl::StatusOr<Json> json = ParseJson(text);
  if (!json.ok()) return WithContext(json.status(), path.string());
  if (!json->is_object()) return absl::DataLossError(path.string() + ": not a JSON object");
  return json;
}

}  // namespace glyd
