// Keeps a reply to what its request and options demand: a schema, the tools, a cap on thinking.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "core/engine/job.h"
#include "core/text/model_text.h"
#include "core/text/replies/reply_matcher.h"
#include "core/text/token_index.h"

namespace glyd {

inline bool Allows(const std::vector<uint32_t>& mask, int32_t token) {
  return mask.empty() || (mask[token / 32] >> token % 32 & 1) != 0;
}

// The caller's thread makes it, and then the engine's alone uses it.
class Guide {
 public:
  // Null where nothing is demanded. `prefill` is the start of the reply, which the prompt has.
  static absl::StatusOr<std::shared_ptr<Guide>> For(const ModelText& text, int vocabulary,
                                                    ReplyGrammar grammar, std::string_view prefill,
                                                    const CallOptions& options,
                                                    const Request& request);

  Guide(const Guide&) = delete;
  Guide& operator=(const Guide&) = delete;

  // How many of the next draws need no mask, whatever they turn out to be.
  int free_draws() const;

  // The mask of the next draw, which is empty if it allows all. It fails if it would allow none.
  absl::Status FillMask(std::vector<uint32_t>& mask);

  // Takes a token that the mask allowed, and says whether nothing can follow it.
  bool Accept(int32_t token);

 private:
  Guide(const TokenIndex& index, const Spelling& spelling, ReplyGrammar grammar);

  bool thinking() const { return place_.splitter().kind() == PieceKind::kThinking; }
  bool at_cap() const { return thinking() && thinking_left_ == 0; }
  bool allows_any_token() const;
  void MaskText(std::vector<uint32_t>& mask) const;
  void MaskValue(std::vector<uint32_t>& mask) const;

  const TokenIndex& index_;
  const Spelling spelling_;
  const ReplyGrammar grammar_;
  ReplyMatcher place_;
  std::vector<uint32_t> permitted_;  // by the biases
  std::vector<int32_t> end_tokens_;  // the permitted ones
  int64_t thinking_left_ = INT64_MAX;
  bool masked_ = false;  // the sampler has a mask, which stays until the next is filled
};

}  // namespace glyd
