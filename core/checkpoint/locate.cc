#include "core/checkpoint/locate.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/checkpoint/shards.h"
#include "core/files/json_file.h"
#include "core/files/os.h"
#include "core/files/os_paths.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

// The Hub's client expands a tilde, $NAME and ${NAME} that no shell has, as in a .env file.
std::string Expand(std::string text) {
  if (text == "~" || IsUnderTilde(text)) text.replace(0, 1, HomeFolder());
  for (size_t at = text.find('$'); at != text.npos; at = text.find('$', at)) {
    const bool braces = text[at + 1] == '{';
    const size_t start = at + 1 + braces;
    size_t end = start;
    while (absl::ascii_isalnum(text[end]) || text[end] == '_') ++end;
    const std::optional<std::string> value = EnvironmentVariable(text.substr(start, end - start));
    if (!value || (braces && text[end] != '}')) {
      ++at;
      continue;
    }
    text.replace(at, end + braces - at, *value);
    at += value->size();
  }
  return ExpandSystemVariables(text);
}

fs::path CacheFolder() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"HF_HUB_CACHE", ""},
      {"HUGGINGFACE_HUB_CACHE", ""},
      {"HF_HOME", "/hub"},
      {"XDG_CACHE_HOME", "/huggingface/hub"}};
  for (const auto& [variable, below] : kPlaces) {
    const std::string folder = Expand(EnvironmentVariable(variable).value_or(""));
    if (!folder.empty()) return folder + below;
  }
  return HomeFolder() + "/.cache/huggingface/hub";
}

bool IsHubWord(std::string_view word) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  return !word.empty() && word[0] != '.' && std::all_of(word.begin(), word.end(), allowed);
}

bool IsHubName(std::string_view name) {
  const size_t slash = name.find('/');
  return slash != name.npos && IsHubWord(name.substr(0, slash)) &&
         IsHubWord(name.substr(slash + 1));
}

std::vector<std::string> ListSnapshots(const fs::path& repository) {
  std::vector<std::string> snapshots;
  for (const fs::path& entry : ListFolder(repository / "snapshots")) {
    if (IsFolder(entry)) snapshots.push_back(entry.string());
  }
  return snapshots;
}

// For a name that is not found: the cached ones that differ from it only in owner or in case.
std::string Suggestion(const std::string& name) {
  const auto without_owner = [](const std::string& full) {
    return full.substr(full.find('/') + 1);
  };
  std::vector<std::string> alike = ListCachedModels();
  std::erase_if(alike, [&](const std::string& cached) {
    return cached == name || !absl::EqualsIgnoreCase(without_owner(cached), without_owner(name));
  });
  return alike.empty() ? "" : absl::StrCat("; did you mean ", absl::StrJoin(alike, " or "), "?");
}

absl::StatusOr<fs::path> FindInCache(const std::string& name) {
  constexpr int64_t kMaxReferenceBytes = 256;
  const fs::path cache = WithoutFinalSlash(CacheFolder());
  const fs::path repository = cache / ("models--" + absl::StrReplaceAll(name, {{"/", "--"}}));
  absl::StatusOr<std::string> commit = ReadTextFile(repository / "refs/main", kMaxReferenceBytes);
  if (commit.ok()) {
    absl::StripAsciiWhitespace(&*commit);
    const fs::path snapshot = repository / "snapshots" / *commit;
    if (IsHubWord(*commit) && IsFolder(snapshot)) return snapshot;
  } else if (!errors::IsNotFound(commit.status())) {
    return commit.status();
  } else if (const std::vector<std::string> pinned = ListSnapshots(repository); !pinned.empty()) {
    // A download of a commit, a tag or another branch leaves no refs/main.
    if (pinned.size() == 1) return fs::path(pinned[0]);
    return errors::NotFound(
        name, ": the cache has several revisions, and not main; give the folder of one: ",
        absl::StrJoin(pinned, ", "));
  }
  return errors::NotFound(name, ": not a folder, and not in the cache at ", cache.string(),
                          "; run `glyd pull ", name, "` or `hf download ", name, "`",
                          Suggestion(name));
}

}  // namespace

fs::path WithoutFinalSlash(const fs::path& folder) {
  return folder.has_filename() ? folder : folder.parent_path();
}

std::vector<std::string> ListCachedModels() {
  constexpr std::string_view kPrefix = "models--";
  std::vector<std::string> names;
  for (const fs::path& repository : ListFolder(WithoutFinalSlash(CacheFolder()))) {
    const std::string entry = repository.filename().string();
    if (!entry.starts_with(kPrefix)) continue;
    std::string name = absl::StrReplaceAll(entry.substr(kPrefix.size()), {{"--", "/"}});
    if (IsHubName(name) && !ListSnapshots(repository).empty()) names.push_back(std::move(name));
  }
  return names;
}

absl::StatusOr<fs::path> LocateModel(std::string_view name) {
  if (name.empty() || name.find('\0') != name.npos) {
    return errors::BadArgument("a model's name must be a folder or owner/name");
  }
  const fs::path path = name;
  const FileKind kind = KindOf(path);
  if (kind == FileKind::kFolder) return WithoutFinalSlash(path);
  if (kind >= FileKind::kFile) {
    GLYD_RETURN_IF_ERROR(RefuseOtherFormats(path));
    return errors::BadArgument(path.string(), ": a file; give the folder of config.json");
  }
  if (IsHubName(name)) return FindInCache(path.string());
  if (kind == FileKind::kRefused) return errors::FileRefused(path.string(), ": Permission denied");
  return errors::NotFound(path.string(), ": no such folder, and not of the form owner/name",
                          Suggestion(path.string()));
}

}  // namespace glyd
