// Text to token ids and back, as a model's tokenizer.json describes it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "core/base/marked_text.h"
#include "kernels/base/status.h"

namespace glyd {

struct EncodeOptions {
  bool parse_special = true;  // otherwise the spelling of a special token is ordinary text
  bool add_special = false;   // add the begin and end tokens that the post-processor asks for
};

// Immutable: any number of threads may share one.
class Tokenizer {
 public:
  // Reads tokenizer.json, and where they exist tokenizer_config.json, special_tokens_map.json,
  // added_tokens.json and config.json, which says which of the settings apply.
  static absl::StatusOr<std::unique_ptr<Tokenizer>> Load(const std::filesystem::path& folder);

  // The same from the text of the first two files.
  static absl::StatusOr<std::unique_ptr<Tokenizer>> Parse(std::string_view tokenizer_json,
                                                          std::string_view config_json = "{}");

  // kBadArgument where `text` is not UTF-8.
  absl::StatusOr<std::vector<int32_t>> Encode(std::string_view text,
                                              EncodeOptions options = {}) const;

  // Encodes a rendered chat, adding nothing. A special token counts only where the template wrote
  // all of it. Any other added token that `template_source` spells, white space aside, is a marker,
  // and does not count where an outsider wrote any of it. Otherwise these are Encode's ids.
  absl::StatusOr<std::vector<int32_t>> EncodeChat(const MarkedText& chat,
                                                  std::string_view template_source) const;

  // Always UTF-8: bytes that are not become U+FFFD. An id that names no token, such as one of a
  // model's padding rows, gives nothing.
  std::string Decode(absl::Span<const int32_t> ids, bool skip_special) const;

  // The bytes that a token stands for in the middle of a text; they may be part of a character.
  std::string_view TokenBytes(int32_t id) const;

  // The token that the tokenizer's files spell as `content`.
  std::optional<int32_t> FindToken(std::string_view content) const;

  bool IsSpecial(int32_t id) const;

  // How many tokens `add_special` puts before a text, and after it.
  size_t begin_count() const;
  size_t end_count() const;

  // One more than the largest id.
  int32_t size() const;

  // The `eos_token` of tokenizer_config.json or special_tokens_map.json.
  std::optional<int32_t> end_of_text() const;

 private:
  friend class StreamDecoder;
  struct Parts;

  explicit Tokenizer(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<const Parts> parts_;
};

}  // namespace glyd
