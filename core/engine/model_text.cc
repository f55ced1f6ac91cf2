#include "core/engine/model_text.h"

namespace glyd {

ModelText ModelText::Load(const std::filesystem::path& folder) {
  ModelText text;
  text.tokenizer_ = Tokenizer::Load(folder);
  text.template_ = ChatTemplate::Load(folder);
  return text;
}

ModelText ModelText::None() {
  const absl::Status reason = absl::NotFoundError("it was not loaded from a folder");
  ModelText text;
  text.tokenizer_ = reason;
  text.template_ = reason;
  return text;
}

absl::StatusOr<const Tokenizer*> ModelText::tokenizer() const {
  if (has_tokenizer()) return tokenizer_->get();
  return WithContext(tokenizer_.status(), "the model has no usable tokenizer");
}

absl::StatusOr<std::vector<int32_t>> ModelText::Encode(std::string_view text,
                                                       const TextOptions& options) const {
  GLYD_ASSIGN_OR_RETURN(const Tokenizer* encoder, tokenizer());
  GLYD_ASSIGN_OR_RETURN(std::vector<int32_t> tokens,
                        encoder->Encode(text, {.parse_special = options.parse_special,
                                               .add_special = options.add_special}));
  if (options.add_special && tokens.size() >= 2 && tokens[0] == tokens[1]) {
    GLYD_ASSIGN_OR_RETURN(const auto added, encoder->Encode("", {.add_special = true}));
    // The text has a begin token of its own.
    if (!added.empty() && added.front() == tokens.front()) tokens.erase(tokens.begin());
  }
  return tokens;
}

absl::StatusOr<MarkedText> ModelText::RenderChat(std::string_view request) const {
  if (has_template()) return (*template_)->Render(request);
  return WithContext(template_.status(), "the model has no usable chat template");
}

absl::StatusOr<std::vector<int32_t>> ModelText::EncodeChat(std::string_view request,
                                                           const TextOptions& options) const {
  GLYD_ASSIGN_OR_RETURN(const Tokenizer* encoder, tokenizer());
  GLYD_ASSIGN_OR_RETURN(const MarkedText chat, RenderChat(request));
  if (options.trust_messages) return encoder->Encode(chat.text);
  return encoder->EncodeChat(chat, (*template_)->source());
}

}  // namespace glyd
