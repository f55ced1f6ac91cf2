// Constrained decoding: masks out the tokens that would break a schema, the tools or a cap on
// thinking.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "core/text/model_text.h"
#include "core/text/replies/reply_matcher.h"
#include "core/text/token_index.h"

namespace glyd {

// Bit t % 32 of word t / 32 allows token t. An empty mask allows all.
using TokenMask = std::vector<uint32_t>;

inline bool Allows(const TokenMask& mask, int32_t token) {
  return mask.empty() || (mask[token / 32] >> token % 32 & 1) != 0;
}

// The tokens that no bias forbids.
TokenMask PermittedBy(const CallOptions& options, int vocabulary);

// Keeps what a mask of the same size allows too, and says whether any token is left.
bool Intersect(TokenMask& mask, absl::Span<const uint32_t> other);

// The caller's thread makes it, and then the engine's alone uses it.
class TokenMasker {
 public:
  // Null where nothing is demanded. `prefill` is the start of the reply, which the prompt has.
  static absl::StatusOr<std::shared_ptr<TokenMasker>> For(const ModelText& text, int vocabulary,
                                                          ReplyGrammar grammar,
                                                          std::string_view prefill,
                                                          const CallOptions& options,
                                                          absl::Span<const int32_t> end_tokens);

  TokenMasker(const TokenMasker&) = delete;
  TokenMasker& operator=(const TokenMasker&) = delete;

  // How many of the next draws need no mask, whatever they turn out to be.
  int free_draws() const;

  // The mask of the next draw, which is empty if it allows all. It fails if it would allow none, or
  // takes too much work.
  absl::Status FillMask(TokenMask& mask);

  // Takes a token that the mask allowed, and says whether nothing can follow it.
  bool Accept(int32_t token);

 private:
  TokenMasker(const TokenIndex& index, const Spelling& spelling, ReplyGrammar grammar);

  bool thinking() const { return place_.splitter().kind() == PieceKind::kThinking; }
  bool at_cap() const { return thinking() && thinking_left_ == 0; }
  bool allows_any_token() const;
  void MaskText(TokenMask& mask) const;
  void MaskValue(TokenMask& mask) const;

  const TokenIndex& index_;
  const Spelling spelling_;
  const ReplyGrammar grammar_;
  schema::Meter meter_;  // it has a limit only while a mask is being made
  ReplyMatcher place_;
  TokenMask permitted_;              // by the biases
  std::vector<int32_t> end_tokens_;  // the permitted ones
  int64_t thinking_left_ = INT64_MAX;
  bool masked_ = false;  // the sampler has a mask, which stays until the next is filled
};

}  // namespace glyd
