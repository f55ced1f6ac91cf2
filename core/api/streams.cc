// Starting replies, and reading their pieces.
#include "absl/cleanup/cleanup.h"
#include "core/api/boundary.h"
#include "core/api/option_table.h"

namespace glyd {
namespace {

static_assert(static_cast<int>(Finish::kNone) == GLYD_FINISH_NONE &&
              static_cast<int>(Finish::kEnd) == GLYD_FINISH_END &&
              static_cast<int>(Finish::kStop) == GLYD_FINISH_STOP &&
              static_cast<int>(Finish::kMaxTokens) == GLYD_FINISH_MAX_TOKENS &&
              static_cast<int>(Finish::kContext) == GLYD_FINISH_CONTEXT &&
              static_cast<int>(Finish::kCancelled) == GLYD_FINISH_CANCELLED &&
              static_cast<int>(Finish::kError) == GLYD_FINISH_ERROR);
static_assert(static_cast<int>(PieceKind::kAnswer) == GLYD_PIECE_ANSWER &&
              static_cast<int>(PieceKind::kThinking) == GLYD_PIECE_THINKING &&
              static_cast<int>(PieceKind::kToolCall) == GLYD_PIECE_TOOL_CALL);

using Starter = absl::FunctionRef<absl::Status(Reply&, Sequence::Lease, const CallOptions&)>;

glyd_error* StartReply(glyd_sequence* sequence, const glyd_options* options, glyd_stream** stream,
                       Starter start) {
  return AnswerWith(stream, [&](glyd_stream& made) -> absl::Status {
    GLYD_REQUIRE(sequence);
    GLYD_ASSIGN_OR_RETURN(const CallOptions* chosen, CallOptionsOf(options));
    GLYD_ASSIGN_OR_RETURN(Sequence::Lease lease, Sequence::Borrow(sequence->sequence));
    return start(made.reply, std::move(lease), *chosen);
  });
}

absl::Status Exclusively(glyd_stream* stream, absl::FunctionRef<absl::Status()> call) {
  GLYD_REQUIRE(stream);
  if (stream->busy.exchange(true)) return errors::Busy("another call is using the stream");
  const absl::Cleanup release = [stream] { stream->busy = false; };
  return call();
}

absl::StatusOr<std::optional<Clock::time_point>> Deadline(int64_t timeout_ms) {
  // The clock's arithmetic overflows at 292 years.
  constexpr std::chrono::milliseconds kAsGoodAsForever = std::chrono::years(100);
  if (timeout_ms == GLYD_FOREVER || timeout_ms > kAsGoodAsForever.count()) return std::nullopt;
  if (timeout_ms >= 0) return Clock::now() + std::chrono::milliseconds(timeout_ms);
  return errors::BadArgument("a timeout of ", timeout_ms, " ms is negative");
}

// Clients often send a "max_tokens" far above what they expect, which must not cost the whole chat.
int64_t RoomForReply(const CallOptions& options, int context) {
  return std::min<int64_t>(options.max_tokens.value_or(context / 4), context / 2);
}

}  // namespace

extern "C" {

GLYD_API glyd_error* glyd_chat(glyd_sequence* sequence, const char* request,
                               const glyd_options* options, glyd_stream** stream) {
  const auto start = [&](Reply& reply, Sequence::Lease lease, const CallOptions& chosen) {
    GLYD_REQUIRE(request);
    const Model& model = lease->model();
    GLYD_ASSIGN_OR_RETURN(ChatRequest chat, model.text().ReadChat(request, chosen.text));
    GLYD_ASSIGN_OR_RETURN(const CallOptions merged, WithSettings(chosen, chat.settings));
    const size_t most_tokens = model.context() - RoomForReply(merged, model.context());
    if (merged.drop_turns && chat.prompt.size() > most_tokens) {
      GLYD_ASSIGN_OR_RETURN(chat, model.text().ShortenChat(request, chosen.text, most_tokens));
    }
    GLYD_RETURN_IF_ERROR(model.CheckEncoded(chat.prompt));
    return reply.Start(std::move(lease), {.tokens = chat.prompt, .chat = &chat}, merged);
  };
  return StartReply(sequence, options, stream, start);
}

GLYD_API glyd_error* glyd_complete(glyd_sequence* sequence, const char* text, size_t length,
                                   const glyd_options* options, glyd_stream** stream) {
  const auto start = [&](Reply& reply, Sequence::Lease lease, const CallOptions& chosen) {
    GLYD_REQUIRE_ARRAY(text, length);
    GLYD_ASSIGN_OR_RETURN(const auto tokens,
                          lease->model().text().Encode({text, length}, chosen.text));
    GLYD_RETURN_IF_ERROR(lease->model().CheckEncoded(tokens));
    return reply.Start(std::move(lease), {.tokens = tokens}, chosen);
  };
  return StartReply(sequence, options, stream, start);
}

GLYD_API glyd_error* glyd_generate(glyd_sequence* sequence, const glyd_options* options,
                                   glyd_stream** stream) {
  const auto start = [](Reply& reply, Sequence::Lease lease, const CallOptions& chosen) {
    return reply.Start(std::move(lease), {}, chosen);
  };
  return StartReply(sequence, options, stream, start);
}

GLYD_API glyd_error* glyd_stream_next(glyd_stream* stream, int64_t timeout_ms,
                                      const glyd_piece** piece) {
  if (piece != nullptr) *piece = nullptr;
  return Answer([&] {
    GLYD_REQUIRE(piece);
    return Exclusively(stream, [&]() -> absl::Status {
      GLYD_ASSIGN_OR_RETURN(const auto deadline, Deadline(timeout_ms));
      GLYD_ASSIGN_OR_RETURN(stream->piece.piece, stream->reply.Next(deadline));
      if (stream->piece.piece != nullptr) *piece = &stream->piece;
      return absl::OkStatus();
    });
  });
}

GLYD_API int32_t glyd_stream_finish(const glyd_stream* stream) {
  return stream ? static_cast<int32_t>(stream->reply.finish()) : GLYD_FINISH_NONE;
}

GLYD_API glyd_error* glyd_stream_facts(glyd_stream* stream, glyd_facts** facts) {
  return AnswerWith(facts, [&](glyd_facts& made) {
    return Exclusively(stream, [&] {
      const ReplyFacts& reply = stream->reply.facts();
      made.AddInt("prompt_tokens", reply.prompt_tokens);
      made.AddInt("reused_tokens", reply.reused_tokens);
      made.AddInt("dropped_turns", reply.dropped_turns);
      made.AddInt("reply_tokens", reply.reply_tokens);
      made.AddInt("seed", reply.seed);
      made.AddFloat("first_token_seconds", reply.first_token_seconds);
      made.AddFloat("decode_seconds", reply.decode_seconds);
      return absl::OkStatus();
    });
  });
}

GLYD_API glyd_error* glyd_stream_message(glyd_stream* stream, char* out, size_t capacity,
                                         size_t* count) {
  return Answer([&] {
    return Exclusively(stream,
                       [&] { return CopyOut(stream->reply.Message(), out, capacity, count); });
  });
}

GLYD_API void glyd_stream_free(glyd_stream* stream) { delete stream; }

GLYD_API const char* glyd_piece_text(const glyd_piece* piece, size_t* length) {
  if (length != nullptr) *length = piece ? piece->piece->segment.text.size() : 0;
  return piece ? piece->piece->segment.text.c_str() : "";
}

GLYD_API int32_t glyd_piece_token(const glyd_piece* piece) {
  return piece ? piece->piece->chosen.token : 0;
}

GLYD_API int32_t glyd_piece_kind(const glyd_piece* piece) {
  return piece ? static_cast<int32_t>(piece->piece->segment.kind) : 0;
}

GLYD_API int32_t glyd_piece_call(const glyd_piece* piece, const char** id, const char** name,
                                 const char** arguments) {
  if (id != nullptr) *id = piece ? piece->piece->call.id.c_str() : "";
  if (name != nullptr) *name = piece ? piece->piece->call.name.c_str() : "";
  if (arguments != nullptr) *arguments = piece ? piece->piece->segment.arguments.c_str() : "";
  return piece ? piece->piece->call.index + 1 : 0;
}

GLYD_API float glyd_piece_log_probability(const glyd_piece* piece) {
  return piece ? piece->piece->chosen.log_probability : 0;
}

GLYD_API size_t glyd_piece_alternatives(const glyd_piece* piece, const int32_t** tokens,
                                        const float** log_probabilities) {
  if (tokens != nullptr) *tokens = piece ? piece->piece->alternative_tokens.data() : nullptr;
  if (log_probabilities != nullptr) {
    *log_probabilities = piece ? piece->piece->alternative_log_probabilities.data() : nullptr;
  }
  return piece ? piece->piece->alternatives : 0;
}

}  // extern "C"
}  // namespace glyd
