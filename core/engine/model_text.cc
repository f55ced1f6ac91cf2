#include "core/engine/model_text.h"

#include "core/engine/token_index.h"

namespace glyd {

SplitRules RulesFor(const ReplyForm& form, const ChatRequest& chat, const CallOptions& options) {
  return {.form = form,
          .thinking = chat.thinking,
          .has_tools = !chat.tools.empty(),
          .answer_is_json = !options.schema.empty() && options.tool_choice == kAutoToolChoice};
}

ModelText ModelText::Load(const std::filesystem::path& folder) {
  ModelText text;
  text.tokenizer_ = Tokenizer::Load(folder);
  text.template_ = ChatTemplate::Load(folder);
  if (text.has_template()) text.form_ = ReplyForm::Of((*text.template_)->source());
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
  GLYD_RETURN_IF_ERROR(tokenizer().status());
  GLYD_ASSIGN_OR_RETURN(const MarkedText rendered, RenderChat(request));
  return EncodeRendered(rendered, options);
}

absl::StatusOr<ChatRequest> ModelText::ReadChat(std::string_view request,
                                                const TextOptions& options) const {
  GLYD_RETURN_IF_ERROR(tokenizer().status());
  GLYD_ASSIGN_OR_RETURN(const MarkedText rendered, RenderChat(request));
  ChatRequest chat;
  GLYD_ASSIGN_OR_RETURN(chat.prompt, EncodeRendered(rendered, options));
  chat.thinking = ThinkingAfter(rendered, form_);
  if (form_.calls()) {
    GLYD_ASSIGN_OR_RETURN(chat.tools, ReadTools(request));
  }
  return chat;
}

absl::StatusOr<std::vector<int32_t>> ModelText::EncodeRendered(const MarkedText& chat,
                                                               const TextOptions& options) const {
  if (options.trust_messages) return (*tokenizer_)->Encode(chat.text);
  return (*tokenizer_)->EncodeChat(chat, (*template_)->source());
}

const TokenIndex& ModelText::token_index(int vocabulary) const {
  const std::lock_guard lock(lazy_->mutex);
  if (!lazy_->index) lazy_->index = std::make_shared<TokenIndex>(**tokenizer_, form_, vocabulary);
  return *lazy_->index;
}

}  // namespace glyd
