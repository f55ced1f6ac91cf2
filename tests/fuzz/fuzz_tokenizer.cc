// An input is tokenizer.json, tokenizer_config.json and a text, with a NUL between each two.
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "core/text/tokenizer/decoder.h"
#include "core/text/tokenizer/tokenizer.h"
#include "core/text/tokenizer/unicode.h"

namespace glyd {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

void CheckDecoding(const Tokenizer& tokenizer, const std::vector<int32_t>& ids) {
  StreamDecoder decoder(tokenizer, {.skip_special = false, .continues_text = ids.size() % 2 == 0});
  for (size_t i = 0; i <= ids.size(); ++i) {
    const std::string piece = i < ids.size() ? decoder.Push(ids[i]) : decoder.Flush();
    Require(ValidUtf8Prefix(piece) == piece.size());
  }
}

void CheckEncoding(const Tokenizer& tokenizer, const std::string& text) {
  const auto ids = tokenizer.Encode(text);
  if (!ids.ok()) return;
  for (const int32_t id : *ids) Require(id >= 0 && id < tokenizer.size());
  CheckDecoding(tokenizer, *ids);

  const auto by_template = tokenizer.EncodeChat({text, {{text.size(), Author::kTemplate}}}, text);
  Require(by_template.ok() && *by_template == *ids);
  const MarkedText chat{text,
                        {{text.size() / 2, Author::kOutsider}, {text.size(), Author::kTemplate}}};
  tokenizer.EncodeChat(chat, text).IgnoreError();
  tokenizer.Encode(text, {.parse_special = false, .add_special = true}).IgnoreError();
}

}  // namespace
}  // namespace glyd

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::vector<std::string> parts = absl::StrSplit(
      absl::string_view(reinterpret_cast<const char*>(data), size), absl::MaxSplits('\0', 2));
  parts.resize(3);
  const auto tokenizer = glyd::Tokenizer::Parse(parts[0], parts[1].empty() ? "{}" : parts[1]);
  if (!tokenizer.ok()) return 0;
  glyd::CheckEncoding(**tokenizer, parts[2]);
  std::vector<int32_t> ids;
  for (const uint8_t byte : parts[2]) ids.push_back(byte % ((*tokenizer)->size() + 2) - 1);
  glyd::CheckDecoding(**tokenizer, ids);
  return 0;
}
