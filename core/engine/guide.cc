#include "core/engine/guide.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <functional>
#include <string>

#include "core/text/replies/grammar.h"

namespace glyd {
namespace {

constexpr int kBlanksAfterThinking = 2;

void Allow(std::vector<uint32_t>& mask, int32_t token) { mask[token / 32] |= 1U << token % 32; }
void Forbid(std::vector<uint32_t>& mask, int32_t token) { mask[token / 32] &= ~(1U << token % 32); }

std::vector<uint32_t> PermittedBy(const std::vector<TokenBias>& biases, int vocabulary) {
  std::vector<uint32_t> mask(CeilDiv(vocabulary, 32), ~0U);
  mask.back() >>= mask.size() * 32 - vocabulary;
  for (const auto& [token, bias] : biases) {
    if (std::isinf(bias)) Forbid(mask, token);
  }
  return mask;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Guide>> Guide::For(const ModelText& text, int vocabulary,
                                                  const ChatRequest* chat,
                                                  const CallOptions& options,
                                                  const Request& request) {
  if (chat == nullptr && options.tool_choice != kAutoToolChoice) {
    return absl::InvalidArgumentError("\"tool_choice\" needs a chat, with \"tools\"");
  }
  const SplitRules rules = chat ? RulesFor(text.form(), *chat, options) : SplitRules{};
  GLYD_ASSIGN_OR_RETURN(const auto grammar,
                        AnswerGrammar(options.schema, options.tool_choice, rules.form.call,
                                      chat ? chat->tools : absl::Span<const Tool>()));
  const bool capped = options.max_thinking_tokens && rules.form.thinks();
  if (!grammar && !capped) return nullptr;

  GLYD_ASSIGN_OR_RETURN(const Tokenizer* tokenizer, text.tokenizer());
  std::shared_ptr<Guide> guide(new Guide(
      text.token_index(vocabulary), {tokenizer, text.form(), options.text.skip_special}, rules));
  guide->permitted_ = PermittedBy(request.bias, vocabulary);
  for (const int32_t token : request.end_tokens) {
    if (token >= 0 && token < vocabulary && Allows(guide->permitted_, token)) {
      guide->end_tokens_.push_back(token);
    }
  }
  if (capped) guide->thinking_left_ = *options.max_thinking_tokens;
  if (!grammar) return guide;

  guide->grammar_ = grammar;
  guide->answer_.emplace(grammar);
  if (rules.form.thinks() && rules.thinking == Thinking::kNotBegun) {
    const std::vector marker = {schema::Part::Literal(std::string(rules.form.thinking.open))};
    GLYD_ASSIGN_OR_RETURN(const auto opening, schema::CompileChoice({&marker, 1}));
    guide->thinking_marker_.emplace(opening);
  }
  return guide;
}

int Guide::free_draws() const {
  return grammar_ ? 0 : static_cast<int>(std::min<int64_t>(thinking_left_, INT_MAX));
}

absl::Status Guide::FillMask(std::vector<uint32_t>& mask) {
  if (!grammar_ && !(thinking() && thinking_left_ == 0)) {
    mask.clear();
    return absl::OkStatus();
  }
  mask.assign(permitted_.size(), 0);
  if (thinking()) {
    MaskThinking(mask);
  } else {
    MaskAnswer(mask);
  }
  uint32_t any = 0;
  for (size_t word = 0; word < mask.size(); ++word) any |= mask[word] &= permitted_[word];
  if (any != 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the reply cannot go on as its options demand: the biases forbid, or the vocabulary lacks, "
      "every token that may come next");
}

void Guide::MaskThinking(std::vector<uint32_t>& mask) const {
  const std::string_view marker = spelling_.form.thinking.close;
  const std::string_view begun = marker.starts_with(splitter_.held()) ? splitter_.held() : "";
  if (thinking_left_ == 0) {
    if (const int32_t token = index_.closing[begun.size()]; token >= 0) Allow(mask, token);
    return;
  }
  // The answer is still to come, and it starts with a token of its own.
  mask = permitted_;
  for (const int32_t token : end_tokens_) Forbid(mask, token);
  const std::string_view rest = marker.substr(begun.size());
  for (const int32_t token : index_.overruns) {
    std::string_view bytes = spelling_.tokenizer->TokenBytes(token);
    bytes.remove_suffix(1);
    if (bytes.starts_with(rest) || bytes.find(marker) != bytes.npos) Forbid(mask, token);
  }
}

void Guide::MaskAnswer(std::vector<uint32_t>& mask) {
  if (answer_) answer_->FillMask(index_.vocabulary, absl::MakeSpan(mask));
  if (thinking_marker_) {
    scratch_.resize(mask.size());
    thinking_marker_->FillMask(index_.vocabulary, absl::MakeSpan(scratch_));
    std::transform(mask.begin(), mask.end(), scratch_.begin(), mask.begin(), std::bit_or());
  }
  if (blanks_left_ > 0) {
    for (const int32_t token : index_.blanks) Allow(mask, token);
  }
  for (const int32_t token : end_tokens_) {
    (answer_ && answer_->IsComplete() ? Allow : Forbid)(mask, token);
  }
}

bool Guide::Accept(int32_t token) {
  const std::string_view bytes =
      spelling_.Shows(token) ? spelling_.tokenizer->TokenBytes(token) : "";
  const bool was_thinking = thinking();
  splitter_.Push(bytes);
  if (was_thinking && thinking_left_ > 0) --thinking_left_;
  if (!grammar_) return false;

  if (was_thinking || thinking()) {
    thinking_marker_.reset();
    answer_.emplace(grammar_);
    blanks_left_ = kBlanksAfterThinking;
    return false;
  }
  if (blanks_left_ > 0 && std::binary_search(index_.blanks.begin(), index_.blanks.end(), token)) {
    --blanks_left_;
    return false;
  }
  blanks_left_ = 0;
  for (std::optional<schema::Matcher>* matcher : {&answer_, &thinking_marker_}) {
    if (*matcher && !(*matcher)->Advance(bytes)) matcher->reset();
  }
  return answer_ && !answer_->CanContinue() && end_tokens_.empty();
}

}  // namespace glyd
