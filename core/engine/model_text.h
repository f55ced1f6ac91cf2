// A model's tokenizer and chat template, either of which it may lack.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/engine/options.h"
#include "core/text/chat_template.h"
#include "core/text/tokenizer/tokenizer.h"

namespace glyd {

// Immutable. A part that could not be loaded is kept as the reason, for the calls that need it.
class ModelText {
 public:
  static ModelText Load(const std::filesystem::path& folder);
  static ModelText None();

  absl::StatusOr<const Tokenizer*> tokenizer() const;
  bool has_tokenizer() const { return tokenizer_.ok(); }
  bool has_template() const { return template_.ok(); }

  absl::StatusOr<std::vector<int32_t>> Encode(std::string_view text,
                                              const TextOptions& options) const;
  absl::StatusOr<MarkedText> RenderChat(std::string_view request) const;
  absl::StatusOr<std::vector<int32_t>> EncodeChat(std::string_view request,
                                                  const TextOptions& options) const;

 private:
  absl::StatusOr<std::unique_ptr<Tokenizer>> tokenizer_;
  absl::StatusOr<std::unique_ptr<ChatTemplate>> template_;
};

}  // namespace glyd
