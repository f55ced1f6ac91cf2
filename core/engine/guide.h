// Keeps a reply to what its options demand: a schema, a tool call, or a cap on thinking.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/engine/job.h"
#include "core/engine/model_text.h"
#include "core/engine/token_index.h"

namespace glyd {

inline bool Allows(const std::vector<uint32_t>& mask, int32_t token) {
  return mask.empty() || (mask[token / 32] >> token % 32 & 1) != 0;
}

// The caller's thread makes it, and then the engine's alone uses it.
class Guide {
 public:
  // Null where the options demand nothing. `chat` is null for a reply that has no parts.
  static absl::StatusOr<std::shared_ptr<Guide>> For(const ModelText& text, int vocabulary,
                                                    const ChatRequest* chat,
                                                    const CallOptions& options,
                                                    const Request& request);

  // How many of the next draws need no mask, whatever they turn out to be.
  int free_draws() const;

  // The mask of the next draw, which is empty if it allows all. It fails if it would allow none.
  absl::Status FillMask(std::vector<uint32_t>& mask);

  // Takes a token that the mask allowed, and says whether nothing can follow it.
  bool Accept(int32_t token);

 private:
  Guide(const TokenIndex& index, const Spelling& spelling, const SplitRules& rules)
      : index_(index), spelling_(spelling), splitter_(rules) {}

  bool thinking() const { return splitter_.kind() == PieceKind::kThinking; }
  void MaskThinking(std::vector<uint32_t>& mask) const;
  void MaskAnswer(std::vector<uint32_t>& mask);

  const TokenIndex& index_;
  const Spelling spelling_;
  Splitter splitter_;
  std::vector<uint32_t> permitted_;  // by the biases
  std::vector<int32_t> end_tokens_;  // the permitted ones

  int64_t thinking_left_ = INT64_MAX;
  int blanks_left_ = 0;  // that may part the thinking from the answer

  // Null for a free answer. At the start, the two matchers follow the text until one is left.
  std::shared_ptr<const schema::Grammar> grammar_;
  std::optional<schema::Matcher> answer_;
  std::optional<schema::Matcher> thinking_marker_;
  std::vector<uint32_t> scratch_;
};

}  // namespace glyd
