#include "core/text/model_text.h"

#include <numeric>

#include "core/text/conversation.h"
#include "core/text/token_index.h"
#include "core/text/turns.h"

namespace glyd {

ModelText ModelText::Load(const std::filesystem::path& folder) {
  ModelText text;
  text.tokenizer_ = Tokenizer::Load(folder);
  text.template_ = ChatTemplate::Load(folder);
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

absl::StatusOr<RenderedChat> ModelText::RenderChat(std::string_view request) const {
  if (has_template()) return (*template_)->Render(request);
  return WithContext(template_.status(), "the model has no usable chat template");
}

absl::StatusOr<ChatRequest> ModelText::ReadChat(std::string_view request,
                                                const TextOptions& options) const {
  GLYD_RETURN_IF_ERROR(tokenizer().status());
  GLYD_ASSIGN_OR_RETURN(RenderedChat rendered, RenderChat(request));
  return EncodeChat(std::move(rendered), options);
}

absl::StatusOr<ChatRequest> ModelText::ShortenChat(std::string_view request,
                                                   const TextOptions& options,
                                                   size_t most_tokens) const {
  GLYD_ASSIGN_OR_RETURN(const jinja::Value keys, ReadChatRequest(request));
  const Turns turns(keys);
  const auto without = [&](int dropped) -> absl::StatusOr<ChatRequest> {
    GLYD_ASSIGN_OR_RETURN(RenderedChat rendered, (*template_)->Render(turns.Without(dropped)));
    GLYD_ASSIGN_OR_RETURN(ChatRequest chat, EncodeChat(std::move(rendered), options));
    chat.dropped_turns = dropped;
    return chat;
  };
  int too_few = 0;
  int enough = turns.count() - 1;
  while (enough - too_few > 1) {
    const int middle = std::midpoint(too_few, enough);
    GLYD_ASSIGN_OR_RETURN(const ChatRequest chat, without(middle));
    (chat.prompt.size() <= most_tokens ? enough : too_few) = middle;
  }
  return without(turns.SteadyCut(enough));
}

absl::StatusOr<ChatRequest> ModelText::EncodeChat(RenderedChat rendered,
                                                  const TextOptions& options) const {
  GLYD_ASSIGN_OR_RETURN(const Tokenizer* encoder, tokenizer());
  WrittenPrompt& prompt = rendered.prompt;
  GLYD_ASSIGN_OR_RETURN(std::vector<int32_t> tokens,
                        options.trust_messages
                            ? encoder->Encode(prompt.text.text)
                            : encoder->EncodeChat(prompt.text, (*template_)->source()));
  const ReplyForm& form = style().form;
  const bool in_thinking = prompt.prefill_is_thinking && form.thinks();
  const Thinking thinking = in_thinking              ? Thinking::kOpen
                            : prompt.prefill.empty() ? ThinkingAfter(prompt.text, form)
                                                     : Thinking::kNotBegun;
  return ChatRequest{std::move(tokens), thinking, std::move(prompt.prefill),
                     std::move(rendered.tools), std::move(rendered.settings)};
}

const ReplyStyle& ModelText::style() const {
  return style_.Get([&] {
    return has_template() ? ReplyStyleOf(**template_, tokenizer().value_or(nullptr)) : ReplyStyle();
  });
}

absl::StatusOr<ReplyGrammar> ModelText::GrammarFor(const ChatRequest* chat,
                                                   const CallOptions& options) const {
  ReplyWishes wishes = {options.schema, options.tool_choice};
  const bool leaves_choice = options.tool_choice == kAutoToolChoice;
  if (chat == nullptr) {
    if (leaves_choice || options.tool_choice == "none") return CompileReply({}, wishes);
    return errors::BadArgument("\"tool_choice\" needs a chat, with \"tools\"");
  }
  wishes.parallel_calls = chat->settings.parallel_calls;
  SplitRules rules = {style().form, chat->thinking, chat->tools};
  if (!rules.tools.empty() && !rules.form.calls()) {
    if (!options.raw_text || !leaves_choice) {
      return errors::Unsupported(
          "the model's chat template has no form of tool call that Glyd knows: leave \"tools\" "
          "out, or set \"raw_text\" and read the calls yourself");
    }
    rules.tools.clear();
  }
  return CompileReply(std::move(rules), wishes);
}

const TokenIndex& ModelText::token_index(int vocabulary) const {
  const ReplyForm& form = style().form;
  const std::lock_guard lock(lazy_->mutex);
  if (!lazy_->index) lazy_->index = std::make_shared<TokenIndex>(**tokenizer_, form, vocabulary);
  return *lazy_->index;
}

}  // namespace glyd
