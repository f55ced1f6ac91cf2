#include "core/text/token_masker.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <utility>

#include "core/text/schema/limits.h"
#include "kernels/base/bf16.h"

namespace glyd {
namespace {

using SortedTokens = absl::Span<const TokenIndex::Token>;

// Tokens that share more than this are tried one by one, which bounds the recursion.
constexpr size_t kDeepestWalk = 32;

void SetAllowed(TokenMask& mask, int32_t token, bool allowed) {
  const uint32_t bit = 1U << token % 32;
  mask[token / 32] = allowed ? mask[token / 32] | bit : mask[token / 32] & ~bit;
}

bool MayFollow(ReplyMatcher place, const Stretch& stretch) { return place.Advance(stretch); }

// Corrects the mask for `tokens`, all of which it has as `assumed`. They start with the same
// `depth` bytes, which have led to `place`. Tokens that share a byte share the work of trying it,
// and few bytes need a second look: in a call's frame most are refused, and in free text most are
// plain.
void Walk(const ReplyMatcher& place, SortedTokens tokens, size_t depth, bool assumed,
          TokenMask& mask) {
  while (!tokens.empty()) {
    const std::string_view rest = tokens[0].bytes.substr(depth);
    if (rest.empty() || depth == kDeepestWalk) {
      SetAllowed(mask, tokens[0].id, rest.empty() || MayFollow(place, {rest}));
      tokens.remove_prefix(1);
      continue;
    }
    const auto has_same_byte = [&](const auto& token) { return token.bytes[depth] == rest[0]; };
    const SortedTokens same = tokens.first(
        std::partition_point(tokens.begin(), tokens.end(), has_same_byte) - tokens.begin());
    tokens.remove_prefix(same.size());

    ReplyMatcher next = place;
    const bool allowed = next.Advance({rest.substr(0, 1)});
    if (allowed && (!next.is_free() || next.is_near_marker())) {
      Walk(next, same, depth + 1, assumed, mask);
    } else if (allowed != assumed) {
      for (const TokenIndex::Token& token : same) SetAllowed(mask, token.id, allowed);
    }
  }
}

bool EndsBeforeLastByte(ArgumentsReader arguments, std::string_view bytes) {
  for (const char byte : bytes) {
    if (arguments.done()) return true;
    arguments.Take(byte);
  }
  return false;
}

}  // namespace

TokenMask PermittedBy(const CallOptions& options, int vocabulary) {
  TokenMask mask(CeilDiv(vocabulary, 32), ~0U);
  mask.back() >>= mask.size() * 32 - vocabulary;
  for (const auto& [token, bias] : options.bias) {
    if (std::isinf(bias)) SetAllowed(mask, token, false);
  }
  return mask;
}

bool Intersect(TokenMask& mask, absl::Span<const uint32_t> other) {
  uint32_t any = 0;
  for (size_t word = 0; word < mask.size(); ++word) any |= mask[word] &= other[word];
  return any != 0;
}

absl::StatusOr<std::shared_ptr<TokenMasker>> TokenMasker::For(
    const ModelText& text, int vocabulary, ReplyGrammar grammar, std::string_view prefill,
    const CallOptions& options, absl::Span<const int32_t> end_tokens) {
  const bool capped = options.max_thinking_tokens && grammar.rules.form.thinks();
  if (grammar.is_free() && !capped) return nullptr;

  GLYD_ASSIGN_OR_RETURN(const Tokenizer* tokenizer, text.tokenizer());
  // Such a name can be any text, so masks would have to follow every token.
  grammar.rules.reports_unknown_tools = false;
  std::shared_ptr<TokenMasker> masker(new TokenMasker(
      text.token_index(vocabulary), {tokenizer, text.style().form, options.text.skip_special},
      std::move(grammar)));
  masker->permitted_ = PermittedBy(options, vocabulary);
  for (const int32_t token : end_tokens) {
    if (token >= 0 && token < vocabulary && Allows(masker->permitted_, token)) {
      masker->end_tokens_.push_back(token);
    }
  }
  if (capped) masker->thinking_left_ = *options.max_thinking_tokens;
  if (masker->place_.Advance({.text = prefill, .is_prompt = true}, /*last=*/true)) return masker;
  return errors::BadArgument(
      "the message to continue cannot start a reply that keeps to \"schema\", \"tools\" and "
      "\"tool_choice\"");
}

TokenMasker::TokenMasker(const TokenIndex& index, const Spelling& spelling, ReplyGrammar grammar)
    : index_(index), spelling_(spelling), grammar_(std::move(grammar)), place_(grammar_, &meter_) {}

// In free text a marker's own token may always come: only what follows it is constrained.
bool TokenMasker::allows_any_token() const {
  if (grammar_.is_free()) return true;
  return grammar_.rules.demand == Demand::kNothing && !(grammar_.one_call && thinking()) &&
         place_.is_free() && !place_.is_near_marker() && !index_.overruns_marker;
}

int TokenMasker::free_draws() const {
  if (masked_ || !allows_any_token()) return 0;
  const bool may_think = thinking() || place_.splitter().at_start();
  const int most = grammar_.is_free() ? INT_MAX : 1;
  return may_think ? static_cast<int>(std::min<int64_t>(thinking_left_, most)) : most;
}

absl::Status TokenMasker::FillMask(TokenMask& mask) {
  mask.clear();
  masked_ = at_cap() || !allows_any_token();
  if (!masked_) return absl::OkStatus();

  mask.resize(permitted_.size());
  if (at_cap()) {
    const std::string_view held = place_.splitter().held();
    const size_t begun = spelling_.form.thinking.close.text.starts_with(held) ? held.size() : 0;
    if (index_.closing[begun] >= 0) SetAllowed(mask, index_.closing[begun], true);
  } else {
    meter_ = schema::Meter(schema::kMaxMaskSteps);
    place_.value() ? MaskValue(mask) : MaskText(mask);
    const bool may_end = place_.MayEnd();
    for (const int32_t token : end_tokens_) SetAllowed(mask, token, may_end);
    if (std::exchange(meter_, schema::Meter()).left() < 0) {
      return errors::PastLimit(
          "the schema is too costly to follow here: finding the tokens that may come next takes "
          "over ",
          schema::kMaxMaskSteps, " steps. Give this value fewer patterns or alternatives");
    }
  }
  if (!Intersect(mask, permitted_)) {
    return errors::BadArgument(
        "the reply cannot go on as its options demand: the biases forbid, or the vocabulary lacks, "
        "every token that may come next");
  }
  masked_ = mask != permitted_;
  if (!masked_) mask.clear();
  return absl::OkStatus();
}

void TokenMasker::MaskText(TokenMask& mask) const {
  const bool free = place_.is_free();
  if (free) mask = permitted_;
  if (!free || place_.is_near_marker()) Walk(place_, index_.by_bytes, 0, free, mask);
  for (const TokenIndex::Token& token : index_.with_marker) {
    SetAllowed(mask, token.id, MayFollow(place_, spelling_.StretchOf(token.id)));
  }
}

void TokenMasker::MaskValue(TokenMask& mask) const {
  place_.value()->FillMask(index_.vocabulary, absl::MakeSpan(mask));
  const CallScanner* call = place_.splitter().call();
  if (call == nullptr) return;
  for (const auto& [bytes, id] : index_.past_arguments) {
    if (!Allows(mask, id) && EndsBeforeLastByte(call->arguments(), bytes)) {
      SetAllowed(mask, id, MayFollow(place_, {bytes}));
    }
  }
}

bool TokenMasker::Accept(int32_t token) {
  if (thinking() && thinking_left_ > 0) --thinking_left_;
  const bool fits = place_.Advance(spelling_.StretchOf(token));
  return !fits || (end_tokens_.empty() && place_.IsFulfilled());
}

}  // namespace glyd
