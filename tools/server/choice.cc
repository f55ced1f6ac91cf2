#include "tools/server/choice.h"

#include <algorithm>
#include <utility>

#include "core/base/utf8.h"

namespace glyd::server {
namespace {

using cli::Check;
using cli::Make;
using cli::NextPiece;
using cli::PieceText;

int64_t CountCharacters(const std::string& bytes) {
  return std::ssize(bytes) - std::ranges::count_if(bytes, IsContinuationByte);
}

}  // namespace

Choice::Choice(glyd_model* model, const Order::Prompt& prompt, const cli::Options& options,
               bool log_probabilities)
    : model_(model), log_probabilities_(log_probabilities) {
  const auto sequence = Make<cli::Sequence>(glyd_sequence_new, model);
  if (const auto* chat = std::get_if<Order::Chat>(&prompt)) {
    stream_ = Make<cli::Stream>(glyd_chat, sequence.get(), chat->request.c_str(), options.get());
  } else if (const auto* text = std::get_if<std::string>(&prompt)) {
    stream_ =
        Make<cli::Stream>(glyd_complete, sequence.get(), text->data(), text->size(), options.get());
    characters_ = CountCharacters(*text);
  } else {
    const auto& tokens = std::get<cli::Tokens>(prompt);
    Check(glyd_sequence_set(sequence.get(), tokens.data(), tokens.size()));
    stream_ = Make<cli::Stream>(glyd_generate, sequence.get(), options.get());
  }
}

std::optional<Delta> Choice::Next() {
  if (finished_) return std::nullopt;
  const glyd_piece* piece = NextPiece(stream_, /*timeout_ms=*/0);
  if (piece != nullptr) return Read(piece);
  if (glyd_stream_finish(stream_.get()) == GLYD_FINISH_NONE) return std::nullopt;
  return Finish();
}

Delta Choice::Read(const glyd_piece* piece) {
  const std::string text = PieceText(piece);
  const int32_t kind = glyd_piece_kind(piece);
  const bool has_token = glyd_piece_token(piece) >= 0;

  Delta delta;
  if (kind == GLYD_PIECE_ANSWER) delta.content = text;
  if (kind == GLYD_PIECE_THINKING) delta.reasoning = text;
  if (kind == GLYD_PIECE_TOOL_CALL) ReadCall(piece, text, delta);
  if (has_token && kind == GLYD_PIECE_THINKING) ++reasoning_tokens_;
  if (has_token && log_probabilities_) ReadToken(piece, text, delta);
  return delta;
}

void Choice::ReadCall(const glyd_piece* piece, const std::string& text, Delta& delta) {
  const char *id = nullptr, *name = nullptr, *arguments = nullptr;
  const int32_t number = glyd_piece_call(piece, &id, &name, &arguments);
  if (number == 0) {
    unnamed_call_ += text;
  } else if (number > calls_) {
    calls_ = number;
    unnamed_call_.clear();
    delta.calls.push_back({number - 1, id, name, arguments});
  } else if (*arguments != '\0') {
    delta.calls.push_back({number - 1, "", "", arguments});
  }
}

void Choice::ReadToken(const glyd_piece* piece, const std::string& text, Delta& delta) {
  std::string bytes = BytesOf(glyd_piece_token(piece));
  // The end-of-sequence token is not listed, but the last token of a constrained reply is.
  if (glyd_stream_finish(stream_.get()) == GLYD_FINISH_END && !text.ends_with(bytes)) return;
  Delta::Token& token = delta.tokens.emplace_back();
  token.offset = std::exchange(characters_, characters_ + CountCharacters(bytes));
  token.chosen = {std::move(bytes), glyd_piece_log_probability(piece)};
  const int32_t* ids = nullptr;
  const float* log_probabilities = nullptr;
  const size_t count = glyd_piece_alternatives(piece, &ids, &log_probabilities);
  for (size_t i = 0; i < count; ++i)
    token.likeliest.push_back({BytesOf(ids[i]), log_probabilities[i]});
}

Delta Choice::Finish() {
  finished_ = true;
  const int32_t finish = glyd_stream_finish(stream_.get());
  Delta delta;
  if (finish == GLYD_FINISH_MAX_TOKENS || finish == GLYD_FINISH_CONTEXT) {
    delta.finish_reason = "length";
  } else {
    // OpenAI's format has no call without a tool, and the client should see what the model wrote.
    delta.content = std::move(unnamed_call_);
    delta.finish_reason = calls_ > 0 ? "tool_calls" : "stop";
  }
  return delta;
}

std::string Choice::BytesOf(int32_t token) const {
  return cli::Fill<std::string>(/*room=*/14, glyd_token_bytes, model_, token);
}

Usage Choice::usage() const {
  const auto facts = Make<cli::Facts>(glyd_stream_facts, stream_.get());
  return {.prompt_tokens = cli::IntFact(facts, "prompt_tokens"),
          .cached_tokens = cli::IntFact(facts, "reused_tokens"),
          .completion_tokens = cli::IntFact(facts, "reply_tokens"),
          .reasoning_tokens = reasoning_tokens_,
          .dropped_turns = cli::IntFact(facts, "dropped_turns")};
}

double Choice::first_token_seconds() const {
  return cli::FloatFact(Make<cli::Facts>(glyd_stream_facts, stream_.get()), "first_token_seconds");
}

}  // namespace glyd::server
