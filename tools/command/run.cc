// `glyd run`: one reply, or a conversation.
#include "absl/strings/str_format.h"
#include "tools/client/console.h"
#include "tools/client/json_text.h"
#include "tools/command/commands.h"
#include "tools/command/input.h"
#include "tools/command/terminal.h"

namespace glyd::cli {
namespace {

// A signal handler may not cancel, so the reader looks for Ctrl-C this often.
constexpr int64_t kPollMilliseconds = 50;

struct Reply {
  std::string text;
  Tokens tokens;
  int32_t finish = GLYD_FINISH_NONE;
  Facts facts;
};

const char* FinishName(int32_t finish) {
  switch (finish) {
    case GLYD_FINISH_END:
      return "end";
    case GLYD_FINISH_STOP:
      return "stop";
    case GLYD_FINISH_MAX_TOKENS:
      return "max_tokens";
    case GLYD_FINISH_CONTEXT:
      return "context";
    default:
      return "cancelled";
  }
}

JsonObject Message(const char* role, const std::string& content) {
  return JsonObject().Text("role", role).Text("content", content);
}

// Prints the text as it comes, if `show`. The reply is cut short once `ctrl_c`, if any, is pressed.
Reply ReadReply(Stream stream, bool show, const CtrlC* ctrl_c) {
  Reply reply;
  while (reply.finish == GLYD_FINISH_NONE && !(ctrl_c && ctrl_c->pressed())) {
    const glyd_piece* piece = nullptr;
    Check(glyd_stream_next(stream.get(), ctrl_c ? kPollMilliseconds : GLYD_FOREVER, &piece));
    reply.finish = glyd_stream_finish(stream.get());
    if (piece == nullptr) continue;
    if (glyd_piece_token(piece) >= 0) reply.tokens.push_back(glyd_piece_token(piece));
    if (glyd_piece_kind(piece) != GLYD_PIECE_ANSWER) continue;
    size_t length = 0;
    const char* text = glyd_piece_text(piece, &length);
    reply.text.append(text, length);
    if (show) Print({text, length});
  }
  if (show && !reply.text.ends_with('\n')) Print("\n");
  reply.facts = Make<Facts>(glyd_stream_facts, stream.get());
  return reply;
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

class Conversation {
 public:
  explicit Conversation(const Call& call)
      : call_(call),
        options_(MakeOptions(call.reply)),
        sequence_(Make<Sequence>(glyd_sequence_new, LoadModel(call.model, call.load).get())) {
    Clear();
  }

  void Clear() {
    messages_.clear();
    if (call_.system) messages_.push_back(Message("system", *call_.system));
  }

  // A turn that fails is not remembered.
  void Answer(const std::string& prompt, const CtrlC* ctrl_c = nullptr) {
    RequireUtf8(prompt, "the prompt");
    std::vector<JsonObject> messages = messages_;
    messages.push_back(Message("user", prompt));
    const Reply reply =
        ReadReply(call_.raw ? Complete(prompt) : Chat(messages), !call_.json, ctrl_c);
    messages.push_back(Message("assistant", reply.text));
    messages_ = std::move(messages);
    if (call_.json) PrintJson(reply);
    NoteSpeed(reply);
  }

 private:
  Stream Complete(const std::string& text) {
    return Make<Stream>(glyd_complete, sequence_.get(), text.data(), text.size(), options_.get());
  }

  Stream Chat(const std::vector<JsonObject>& messages) {
    JsonObject request = JsonObject().Objects("messages", messages);
    if (call_.no_think) request.Bool("enable_thinking", false);
    return Make<Stream>(glyd_chat, sequence_.get(), request.str().c_str(), options_.get());
  }

  void PrintJson(const Reply& reply) {
    auto prompt = Fill<Tokens>(0, glyd_sequence_tokens, sequence_.get());
    prompt.resize(IntFact(reply.facts, "prompt_tokens"));
    JsonObject result;
    result.Text("text", reply.text).Ints("tokens", reply.tokens).Ints("prompt_tokens", prompt);
    result.Text("finish", FinishName(reply.finish));
    for (const char* key : {"seed", "reused_tokens"}) result.Int(key, IntFact(reply.facts, key));
    for (const char* key : {"first_token_seconds", "decode_seconds"}) {
      result.Float(key, FloatFact(reply.facts, key));
    }
    Print(result.str() + "\n");
  }

  const Call& call_;
  Options options_;
  Sequence sequence_;
  std::vector<JsonObject> messages_;
};

// Whether another turn can do better.
bool IsTheTurnsFault(const Failure& failure) {
  return failure.code() == GLYD_ERROR_CONTEXT || failure.code() == GLYD_ERROR_MEMORY ||
         failure.code() == GLYD_ERROR_DAMAGED || failure.code() == GLYD_ERROR_LIMIT;
}

void Converse(Conversation& conversation) {
  if (InputIsTerminal()) {
    Note("Ctrl-C stops a reply, a final \\ continues a line, /clear starts again, /exit leaves.");
  }
  while (const std::optional<std::string> turn = ReadTurn()) {
    if (*turn == "/exit") return;
    if (*turn == "/clear") conversation.Clear();
    if (*turn == "/clear" || turn->empty()) continue;
    try {
      const CtrlC ctrl_c;
      conversation.Answer(*turn, &ctrl_c);
    } catch (const Failure& failure) {
      if (!InputIsTerminal() || !IsTheTurnsFault(failure)) throw;
      Note(absl::StrFormat("glyd: %s. Try another message, or /clear.", failure.what()));
    }
  }
}

}  // namespace

void Run(const Call& call) {
  const std::optional<std::string> prompt = call.file ? ReadProse(*call.file) : call.prompt;
  if (call.system) RequireUtf8(*call.system, "--system");
  Conversation conversation(call);
  if (prompt) {
    conversation.Answer(*prompt);
  } else {
    Converse(conversation);
  }
}

}  // namespace glyd::cli
