#include "tools/command/reply.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "tools/client/console.h"

namespace glyd::cli {
namespace {

// A signal handler may not cancel, so the reader looks for Ctrl-C this often.
constexpr int64_t kPollMilliseconds = 50;

const char* FinishName(int32_t finish) {
  if (finish == GLYD_FINISH_END) return "end";
  if (finish == GLYD_FINISH_STOP) return "stop";
  if (finish == GLYD_FINISH_MAX_TOKENS) return "max_tokens";
  return finish == GLYD_FINISH_CONTEXT ? "context" : "cancelled";
}

}  // namespace

Reply ReadReply(Stream stream, bool show, const CtrlC* ctrl_c) {
  Reply reply;
  bool aside_is_open = false;
  // A reply that has failed is read on, until it gives its error.
  while (reply.finish == GLYD_FINISH_ERROR ||
         (reply.finish == GLYD_FINISH_NONE && !(ctrl_c && ctrl_c->pressed()))) {
    const glyd_piece* piece = NextPiece(stream, ctrl_c ? kPollMilliseconds : GLYD_FOREVER);
    reply.finish = glyd_stream_finish(stream.get());
    if (piece == nullptr) continue;
    if (glyd_piece_token(piece) >= 0) reply.tokens.push_back(glyd_piece_token(piece));
    const char *id = nullptr, *arguments = nullptr;
    if (glyd_piece_call(piece, &id, nullptr, &arguments) > 0) reply.arguments[id] += arguments;
    size_t length = 0;
    const char* text = glyd_piece_text(piece, &length);
    if (length == 0) continue;
    if (show && glyd_piece_kind(piece) == GLYD_PIECE_THINKING) {
      PrintAside({text, length});
      aside_is_open = true;
    }
    if (glyd_piece_kind(piece) != GLYD_PIECE_ANSWER) continue;
    if (std::exchange(aside_is_open, false)) Note("\n");
    reply.text.append(text, length);
    if (show) Print({text, length});
  }
  if (aside_is_open) Note("\n");
  reply.message = Fill<std::string>(0, glyd_stream_message, stream.get());
  reply.facts = Make<Facts>(glyd_stream_facts, stream.get());
  return reply;
}

void PrintEnding(const Reply& reply, const ToolCalls& calls) {
  if (reply.text.empty() ? calls.valid.empty() : !reply.text.ends_with('\n')) Print("\n");
  for (const ToolCalls::Valid& call : calls.valid) Print(call.json + "\n");
  for (const ToolCalls::Invalid& call : calls.invalid) {
    Note("glyd: a malformed tool call (" + call.reason + "): " + call.text);
  }
}

void PrintAsJson(const Reply& reply, const Sequence& sequence) {
  auto prompt = Fill<Tokens>(0, glyd_sequence_tokens, sequence.get());
  prompt.resize(IntFact(reply.facts, "prompt_tokens"));
  JsonObject result;
  result.Text("text", reply.text).Ints("tokens", reply.tokens).Ints("prompt_tokens", prompt);
  result.Text("finish", FinishName(reply.finish)).Add("message", reply.message);
  for (const char* key : {"seed", "reused_tokens", "dropped_turns"})
    result.Int(key, IntFact(reply.facts, key));
  for (const char* key : {"first_token_seconds", "decode_seconds"}) {
    result.Float(key, FloatFact(reply.facts, key));
  }
  Print(result.str() + "\n");
}

void NoteSpeed(const Reply& reply) {
  std::string line = absl::StrFormat(
      "[prompt: %d tokens, %.0f ms; reply: %d tokens", IntFact(reply.facts, "prompt_tokens"),
      1e3 * FloatFact(reply.facts, "first_token_seconds"), reply.tokens.size());
  if (const double seconds = FloatFact(reply.facts, "decode_seconds"); seconds > 0) {
    absl::StrAppendFormat(&line, ", %.1f tokens/s", (std::ssize(reply.tokens) - 1) / seconds);
  }
  if (reply.finish == GLYD_FINISH_NONE) line += "; stopped";
  if (reply.finish == GLYD_FINISH_MAX_TOKENS) line += "; cut at --max-tokens";
  if (reply.finish == GLYD_FINISH_CONTEXT) line += "; the context is full";
  Note(line + "]");
}

}  // namespace glyd::cli
