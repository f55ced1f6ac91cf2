#include "tests/support/testing.h"

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <random>
#include <regex>

#include "absl/strings/str_replace.h"

namespace glyd {

bool MatchesWhole(const std::string& text, const std::string& pattern) {
  // A dot takes a line break too.
  return std::regex_match(text, std::regex(absl::StrReplaceAll(pattern, {{".*", "[^]*"}})));
}

ScratchFolder::ScratchFolder() {
  std::random_device random;
  do {
    path_ = std::filesystem::temp_directory_path() / ("glyd-test-" + std::to_string(random()));
  } while (!std::filesystem::create_directory(path_));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path ScratchFolder::Write(const std::filesystem::path& name,
                                           std::string_view bytes) const {
  std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  EXPECT_TRUE(std::ofstream(file, std::ios::binary) << bytes) << file;
  return file;
}

std::string ReadWholeFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file) << path;
  return {std::istreambuf_iterator<char>(file), {}};
}

std::optional<std::filesystem::path> FolderFromEnvironment(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace glyd
