// A model's tokenizer and chat template, either of which it may lack.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/call_options.h"
#include "core/text/chat_template.h"
#include "core/text/lazy.h"
#include "core/text/replies/grammar.h"
#include "core/text/tokenizer/tokenizer.h"

namespace glyd {

struct TokenIndex;

// What a chat's request says about its reply.
struct ChatRequest {
  std::vector<int32_t> prompt;
  Thinking thinking = Thinking::kNotBegun;  // before the prefill
  std::string prefill;                      // the start of a message that goes on
  std::vector<Tool> tools;
  RequestSettings settings;
  int dropped_turns = 0;
};

// How a model writes its turn of a chat.
struct ReplyStyle {
  ReplyForm form;
  std::vector<int32_t> turn_ends;  // they end the model's turn, or start another's
  bool supports_tools = false;
};

// `tokenizer` may be null.
ReplyStyle ReplyStyleOf(const ChatTemplate& chat_template, const Tokenizer* tokenizer);

// Immutable. A part that could not be loaded is kept as the reason, for the calls that need it.
class ModelText {
 public:
  static ModelText Load(const std::filesystem::path& folder);

  absl::StatusOr<const Tokenizer*> tokenizer() const;
  bool has_tokenizer() const { return tokenizer_.ok(); }
  bool has_template() const { return template_.ok(); }

  absl::StatusOr<std::vector<int32_t>> Encode(std::string_view text,
                                              const TextOptions& options) const;
  absl::StatusOr<RenderedChat> RenderChat(std::string_view request) const;
  absl::StatusOr<ChatRequest> ReadChat(std::string_view request, const TextOptions& options) const;
  // For a request that ReadChat has found to be over `most_tokens`. It drops old turns until the
  // prompt is not, or until only the last is left.
  absl::StatusOr<ChatRequest> ShortenChat(std::string_view request, const TextOptions& options,
                                          size_t most_tokens) const;

  // Found by the first call.
  const ReplyStyle& style() const;

  // `chat` is null for a reply that has no parts.
  absl::StatusOr<ReplyGrammar> GrammarFor(const ChatRequest* chat,
                                          const CallOptions& options) const;

  // Built by the first call, for a model that has a tokenizer and this many tokens.
  const TokenIndex& token_index(int vocabulary) const;

 private:
  absl::StatusOr<ChatRequest> EncodeChat(RenderedChat rendered, const TextOptions& options) const;

  // Too costly for each of many streams to make, and only a model that can run asks for it.
  struct LazyIndex {
    std::mutex mutex;
    std::shared_ptr<const TokenIndex> index;
  };

  absl::StatusOr<std::unique_ptr<Tokenizer>> tokenizer_ =
      errors::NotFound("it was not loaded from a folder");
  absl::StatusOr<std::unique_ptr<ChatTemplate>> template_ = tokenizer_.status();
  Lazy<ReplyStyle> style_;
  std::unique_ptr<LazyIndex> lazy_ = std::make_unique<LazyIndex>();
};

}  // namespace glyd
