// What every test needs: status matchers, scratch folders, and the data from outside the project.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/base/status.h"

namespace glyd {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <class T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// EXPECT_THAT(result, Fails(errors::kNotFound, "config.json"))
MATCHER_P2(Fails, code, words, "") {
  const absl::Status& status = StatusOf(arg);
  *result_listener << status;
  return status.code() == code && std::string(status.message()).find(words) != std::string::npos;
}

// The whole text matches the regular expression. GoogleTest's own has a poorer syntax on Windows.
bool MatchesWhole(const std::string& text, const std::string& pattern);
MATCHER_P(Spells, pattern, "") { return MatchesWhole(arg, pattern); }

// A new, empty folder, removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path Write(const std::filesystem::path& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

std::string ReadWholeFile(const std::filesystem::path& path);

// The folder that an environment variable names, if it is set.
std::optional<std::filesystem::path> FolderFromEnvironment(const char* variable);

}  // namespace glyd

#define ASSERT_OK(expression) ASSERT_EQ(::glyd::StatusOf(expression), absl::OkStatus())
#define EXPECT_OK(expression) EXPECT_EQ(::glyd::StatusOf(expression), absl::OkStatus())

#define ASSERT_OK_AND_ASSIGN(target, expression)          \
  auto GLYD_PASTE(glyd_result_, __LINE__) = (expression); \
  ASSERT_OK(GLYD_PASTE(glyd_result_, __LINE__));          \
  target = *std::move(GLYD_PASTE(glyd_result_, __LINE__))

#define GLYD_FOLDER_OR_SKIP(name, variable)                           \
  const auto name##_if_set = ::glyd::FolderFromEnvironment(variable); \
  if (!name##_if_set) GTEST_SKIP() << variable " is not set";         \
  const std::filesystem::path& name = *name##_if_set

// Declares `name`, the folder of published configs, tokenizers and templates, or skips the test.
#define TEST_DATA_OR_SKIP(name) GLYD_FOLDER_OR_SKIP(name, "GLYD_TEST_DATA")

// Declares `name`, the folder of SmolLM2-135M-Instruct, or skips the test.
#define REAL_MODEL_OR_SKIP(name) GLYD_FOLDER_OR_SKIP(name, "GLYD_TEST_MODEL")
