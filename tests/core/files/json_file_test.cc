#include "core/files/json_file.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/files/json_field.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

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
    EXPECT_EQ(ParseJson(text).status(), errors::Damaged("not valid JSON at " + message));
  }
}

TEST(ParseJson, LimitsDepth) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_OK(ParseJson(nested(kMaxJsonDepth)));
  EXPECT_THAT(ParseJson(nested(kMaxJsonDepth + 1)), Fails(errors::kDamaged, "limit of 128"));
  EXPECT_THAT(ParseJson(nested(1'000'000)), Fails(errors::kDamaged, "limit of 128"));
}

TEST(ParseJson, TakesAMillionKeys) {
  std::string text = "{";
  for (int i = 0; i < 1'000'000; ++i) text += '"' + std::to_string(i) + "\":0,";
  ASSERT_OK_AND_ASSIGN(const JsonDocument json, ParseJson(text + "\"0\":7}"));
  EXPECT_EQ(json->size(), 1'000'000);
  EXPECT_EQ(json->front().get<int>(), 7);
}

TEST(ParseSettings, TakesWhatPythonWritesForNumbersThatAreNotFinite) {
  const char* const text = R"({"a\\": [-1, NaN, 2e1,Infinity], "NaN": "\", NaN", "b": -Infinity})";
  ASSERT_OK_AND_ASSIGN(const JsonDocument json, ParseSettings(text, "f"));
  const Json& list = json->at("a\\");
  EXPECT_EQ(list[0], -1);
  EXPECT_TRUE(std::isnan(list[1].get<double>()));
  EXPECT_EQ(list[2], 20);
  EXPECT_EQ(list[3].get<double>(), INFINITY);
  EXPECT_EQ(json->at("NaN").get<std::string>(), "\", NaN");
  EXPECT_EQ(json->at("b").get<double>(), -INFINITY);
  EXPECT_THAT(ParseJson(text), Fails(errors::kDamaged, "invalid literal"));

  for (const std::string bad : {"nan", "-NaN", "1NaN", "NaN1", "NaN.5", "Infinit", "{NaN: 1}"}) {
    EXPECT_THAT(ParseSettings(R"({"a": NaN, "b": )" + bad + "}", "f"),
                Fails(errors::kDamaged, "f: not valid JSON"));
  }
  EXPECT_THAT(ParseSettings(R"({"a": -Infinity, ?})", "f"), Fails(errors::kDamaged, "column 18"));
}

TEST(ReadJsonFile, NamesTheFileAndTheCause) {
  const ScratchFolder folder;
  const auto read = [&](std::string_view text) {
    return JsonField::Read(folder.Write("a.json", text), 50).status();
  };
  EXPECT_OK(read("{}"));
  EXPECT_THAT(read({"\xff\xfe{\0}\0", 6}), Fails(errors::kDamaged, "UTF-16"));
  EXPECT_THAT(read({"\0{\0}", 4}), Fails(errors::kDamaged, "UTF-16"));
  EXPECT_THAT(read("[]"), Fails(errors::kDamaged, "a.json: not a JSON object"));
  EXPECT_THAT(read("{"), Fails(errors::kDamaged, "a.json: not valid JSON"));
  EXPECT_THAT(read("version https://git-lfs.github.com/spec/v1"),
              Fails(errors::kDamaged, "Git LFS"));
  EXPECT_THAT(read(std::string(51, ' ')), Fails(errors::kPastLimit, "limit of 50"));
}

}  // namespace
}  // namespace glyd
