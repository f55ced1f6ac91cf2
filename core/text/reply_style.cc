// Finds a model's ReplyStyle, by what its template does and what tokens it has.
#include <algorithm>
#include <optional>

#include "core/text/model_text.h"

namespace glyd {
namespace {

// The one that ends the turn, and the one that starts the next.
constexpr size_t kTokensBetweenTurns = 2;

std::vector<int32_t> TokensIn(const Tokenizer& tokenizer, std::string_view text) {
  return tokenizer.Encode(text).value_or(std::vector<int32_t>());
}

// The token that a prompt has for `text`, and that the model has therefore learnt.
std::optional<int32_t> WholeToken(const Tokenizer& tokenizer, std::string_view text) {
  const std::optional<int32_t> token = tokenizer.FindToken(text);
  const std::vector<int32_t> encoded = TokensIn(tokenizer, text);
  return !encoded.empty() && encoded.back() == token ? token : std::nullopt;
}

// A model may think though its template never says so, and special markers would then vanish.
BlockForm ThinkingInSpecialTokens(const Tokenizer& tokenizer) {
  const auto is_special = [&](const Marker& marker) {
    const std::optional<int32_t> token = tokenizer.FindToken(marker.text);
    return token && tokenizer.IsSpecial(*token);
  };
  for (const BlockForm& form : KnownThinkingForms()) {
    if (is_special(form.open) && is_special(form.close)) return form;
  }
  return {};
}

std::vector<int32_t> TurnEnds(const Tokenizer& tokenizer, const TemplateHabits& habits,
                              const ReplyForm& form) {
  const std::vector<int32_t> within_turn = TokensIn(tokenizer, habits.before_answer);
  std::vector<int32_t> ends;
  for (const int32_t token : TokensIn(tokenizer, habits.after_answer)) {
    const std::string_view text = tokenizer.TokenBytes(token);
    // Some fine-tunes add their markers without making them special.
    const bool is_control =
        tokenizer.IsSpecial(token) || (text.starts_with("<|") && text.ends_with('>'));
    if (is_control && !form.IsMarker(text) && ends.size() < kTokensBetweenTurns &&
        std::count(within_turn.begin(), within_turn.end(), token) == 0) {
      ends.push_back(token);
    }
  }
  if (const auto token = WholeToken(tokenizer, form.call.turn_end)) ends.push_back(*token);
  return ends;
}

}  // namespace

ReplyStyle ReplyStyleOf(const ChatTemplate& chat_template, const Tokenizer* tokenizer) {
  const TemplateHabits& usual = chat_template.habits(/*with_tools=*/false);
  const TemplateHabits& with_tools = chat_template.habits(/*with_tools=*/true);
  ReplyStyle style;
  ReplyForm& form = style.form = usual.form.thinks() ? usual.form : with_tools.form;
  form.call = with_tools.form.call;
  style.supports_tools = with_tools.shows_tools && form.calls();
  if (tokenizer == nullptr) return style;

  if (!form.thinks()) form.thinking = ThinkingInSpecialTokens(*tokenizer);
  for (Marker* marker : {&form.thinking.open, &form.thinking.close, &form.answer.open,
                         &form.answer.close, &form.call.open}) {
    marker->is_token = WholeToken(*tokenizer, marker->text).has_value();
  }
  style.turn_ends = TurnEnds(*tokenizer, usual, form);
  return style;
}

}  // namespace glyd
