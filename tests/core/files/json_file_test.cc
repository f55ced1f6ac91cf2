#include "core/files/json_file.h"

#include <nlohmann/json.hpp>

#include "tests/support/testing.h"

namespace glyd {
namespace {

using Code = absl::StatusCode;

TEST(ParseJson, KeepsOrderAndTheLastOfARepeatedKey) {
  ASSERT_OK_AND_ASSIGN(
      const JsonDocument json,
      ParseJson("\xef\xbb\xbf"
                R"({"z": 1, "a": [{}, [], {"z": null, "b": "é"}, -2, 1.5], "z": true})"
                "\r\n"));
  EXPECT_EQ(json->dump(), R"({"z":true,"a":[{},[],{"z":null,"b":"é"},-2,1.5]})");
}

TEST(ParseJson, SaysWhereAndWhy) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "line 1, column 1: unexpected end of input; expected '[', '{', or a literal"},
      {"{\n  \"a\": ]", "line 2, column 8: unexpected ']'; expected '[', '{', or a literal"},
      {"\"\xff\"", "line 1, column 2: invalid string: ill-formed UTF-8 byte"},
      {"1e999", "line 1, column 5: number overflow"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_EQ(ParseJson(text).status(), absl::DataLossError("not valid JSON at " + message));
  }
}

TEST(ParseJson, LimitsDepth) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_OK(ParseJson(nested(kMaxJsonDepth)));
  EXPECT_THAT(ParseJson(nested(kMaxJsonDepth + 1)), Fails(Code::kDataLoss, "limit of 128"));
  EXPECT_THAT(ParseJson(nested(1'000'000)), Fails(Code::kDataLoss, "limit of 128"));
}

TEST(ParseJson, TakesAMillionKeys) {
  std::string text = "{";
  for (int i = 0; i < 1'000'000; ++i) text += '"' + std::to_string(i) + "\":0,";
  ASSERT_OK_AND_ASSIGN(const JsonDocument json, ParseJson(text + "\"0\":7}"));
  EXPECT_EQ(json->size(), 1'000'000);
  EXPECT_EQ(json->front().get<int>(), 7);
}

TEST(ReadJsonObject, NamesTheFileAndTheCause) {
  const ScratchFolder folder;
  const auto read = [&](std::string_view text) {
    return ReadJsonObject(folder.Write("a.json", text), 50).status();
  };
  EXPECT_OK(read("{}"));
  EXPECT_THAT(read("[]"), Fails(Code::kDataLoss, "a.json: not a JSON object"));
  EXPECT_THAT(read("{"), Fails(Code::kDataLoss, "a.json: not valid JSON"));
  EXPECT_THAT(read("version https://git-lfs.github.com/spec/v1"),
              Fails(Code::kDataLoss, "Git LFS"));
  EXPECT_THAT(read(std::string(51, ' ')), Fails(Code::kFailedPrecondition, "limit of 50"));
}

}  // namespace
}  // namespace glyd
