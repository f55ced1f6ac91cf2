// The input is a schema, and also seeds a walk under its masks.
#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "core/files/json_file.h"
#include "core/text/schema/constraint.h"

namespace glyd::schema {
namespace {

std::vector<std::string> Tokens() {
  std::vector<std::string> tokens = {"\",", "\":", "\"}", "{\"", "[]", "null",
                                     "12",  "e-",  "\\u", "ab",  "é",  "a\xf0\x9f"};
  for (int byte = 0; byte < 256; ++byte) tokens.emplace_back(1, static_cast<char>(byte));
  return tokens;
}

// There is no dead end, a mask agrees with Advance, and what is complete is JSON.
bool IsSound(Matcher matcher, std::mt19937 random) {
  static const std::vector<std::string> tokens = Tokens();
  static const Vocabulary vocabulary(std::vector<std::string_view>(tokens.begin(), tokens.end()));
  std::vector<uint32_t> mask(vocabulary.mask_words());
  const auto allows = [&](size_t token) { return (mask[token / 32] >> token % 32 & 1) != 0; };
  std::string text;
  for (int step = 0; step < 40; ++step) {
    if (matcher.IsComplete() && !ParseJson(text).ok()) return false;
    if (!matcher.FillMask(vocabulary, absl::MakeSpan(mask))) return !matcher.CanContinue();
    size_t token = random() % tokens.size();
    if (allows(token) != Matcher(matcher).Advance(tokens[token])) return false;
    if (random() % 3 == 0) token = random() % 4;  // the first few end a string
    while (!allows(token)) token = random() % tokens.size();
    if (!matcher.Advance(tokens[token])) return false;
    text += tokens[token];
  }
  return true;
}

}  // namespace
}  // namespace glyd::schema

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view schema(reinterpret_cast<const char*>(data), size);
  const auto grammar = glyd::schema::CompileSchema(schema);
  const std::mt19937 random(std::hash<std::string_view>()(schema));
  if (grammar.ok() && !glyd::schema::IsSound(glyd::schema::Matcher(*grammar), random)) std::abort();
  return 0;
}
