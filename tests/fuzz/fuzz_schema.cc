// The input is a schema, or else a pattern if it does not start as an object does. It also seeds a
// walk under the masks, in each notation.
#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/files/json_file.h"
#include "core/text/schema/constraint.h"

namespace glyd::schema {
namespace {

constexpr size_t kEndingTokens = 7;

std::vector<std::string> Tokens() {
  std::vector<std::string> tokens = {"\",",    "\":", "\"}",      "\"",   ">\n", "\n</parameter>\n",
                                     "<|\"|>", "{\"", "[]",       "null", "12",  "e-",
                                     "\\u",    "é",   "a\xf0\x9f"};
  // Enough with one start for a mask to take them all at once.
  for (char letter = 'a'; letter <= 'l'; ++letter) tokens.push_back({'a', letter});
  for (int byte = 0; byte < 256; ++byte) tokens.emplace_back(1, static_cast<char>(byte));
  return tokens;
}

// There is no dead end, a mask agrees with Advance, and complete JSON parses.
bool IsSound(Matcher matcher, Notation notation, std::mt19937& random) {
  static const std::vector<std::string> tokens = Tokens();
  static const Vocabulary vocabulary(std::vector<std::string_view>(tokens.begin(), tokens.end()));
  std::vector<uint32_t> mask(vocabulary.mask_words());
  const auto allows = [&](size_t token) { return (mask[token / 32] >> token % 32 & 1) != 0; };
  std::string text;
  for (int step = 0; step < 40; ++step) {
    if (notation == Notation::kJson && matcher.IsComplete() && !ParseJson(text).ok()) return false;
    if (!matcher.FillMask(vocabulary, absl::MakeSpan(mask))) return !matcher.CanContinue();
    size_t token = random() % tokens.size();
    if (allows(token) != Matcher(matcher).Advance(tokens[token])) return false;
    if (random() % 2 == 0) token = random() % kEndingTokens;
    while (!allows(token)) token = random() % tokens.size();
    if (!matcher.Advance(tokens[token])) return false;
    text += tokens[token];
  }
  return true;
}

// A bare pattern mutates better than one inside JSON. It serves for keys or for a string.
std::string SchemaAround(const std::string& pattern, std::mt19937& random) {
  const std::string quoted =
      absl::StrReplaceAll(pattern, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", ""}});
  if (random() % 3 == 0) {
    return absl::StrCat(
        R"({"type": "object", "minProperties": 2, "additionalProperties": false, "patternProperties": {")",
        quoted, R"(": {"type": "null"}}})");
  }
  const uint32_t least = random() % 8;
  const std::string most =
      random() % 2 ? absl::StrCat(R"(, "maxLength": )", least + random() % 12) : "";
  return absl::StrCat(
      R"({"type": "object", "required": ["a"], "properties": {"a": {"type": "string", "pattern": ")",
      quoted, R"(", "minLength": )", least, most, "}}}");
}

bool IsSound(const std::string& input) {
  std::mt19937 random(std::hash<std::string>()(input));
  const std::string schema = input.starts_with('{') ? input : SchemaAround(input, random);
  for (const Notation notation :
       {Notation::kJson, random() % 2 ? Notation::kXml : Notation::kGemma}) {
    const std::vector<Part> parts = {Part::Schema(schema, "", notation)};
    const auto grammar = CompileChoice({&parts, 1});
    if (!grammar.ok()) return true;
    if (!IsSound(Matcher(*grammar), notation, random)) return false;
  }
  return true;
}

}  // namespace
}  // namespace glyd::schema

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (!glyd::schema::IsSound({reinterpret_cast<const char*>(data), size})) std::abort();
  return 0;
}
