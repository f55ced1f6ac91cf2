// `glyd run`: one reply, or a conversation.
#include <utility>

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
  std::string message;
  ToolCalls::Arguments arguments;
  Tokens tokens;
  int32_t finish = GLYD_FINISH_NONE;
  Facts facts;
};

const char* FinishName(int32_t finish) {
  if (finish == GLYD_FINISH_END) return "end";
  if (finish == GLYD_FINISH_STOP) return "stop";
  if (finish == GLYD_FINISH_MAX_TOKENS) return "max_tokens";
  return finish == GLYD_FINISH_CONTEXT ? "context" : "cancelled";
}

JsonObject Message(const char* role, const std::string& content) {
  return JsonObject().Text("role", role).Text("content", content);
}

// Prints the text as it comes, if `show`. The reply is cut short once `ctrl_c`, if any, is pressed.
Reply ReadReply(Stream stream, bool show, const CtrlC* ctrl_c) {
  Reply reply;
  bool aside_is_open = false;
  // A reply that has failed is read on, until it gives its error.
  while (reply.finish == GLYD_FINISH_ERROR ||
         (reply.finish == GLYD_FINISH_NONE && !(ctrl_c && ctrl_c->pressed()))) {
    const glyd_piece* piece = nullptr;
    Check(glyd_stream_next(stream.get(), ctrl_c ? kPollMilliseconds : GLYD_FOREVER, &piece));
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

// Ends the answer's line, and gives each call one of its own.
void PrintEnding(const Reply& reply, const ToolCalls& calls) {
  if (reply.text.empty() ? calls.valid.empty() : !reply.text.ends_with('\n')) Print("\n");
  for (const ToolCalls::Valid& call : calls.valid) Print(call.json + "\n");
  for (const ToolCalls::Invalid& call : calls.invalid) {
    Note("glyd: a malformed tool call (" + call.reason + "): " + call.text);
  }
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

std::string ReadJson(const std::string& path) {
  std::string text = ReadText(path);
  if (const std::string fault = JsonFault(text); !fault.empty()) RefuseFile(path, fault);
  return text;
}

std::string ReadTools(const std::string& path) {
  std::string text = ReadJson(path);
  if (text[text.find_first_not_of(" \t\r\n")] != '[') RefuseFile(path, "not a JSON array of tools");
  return text;
}

class Conversation {
 public:
  explicit Conversation(const Call& call)
      : call_(call),
        schema_(call.schema_file ? ReadJson(*call.schema_file) : ""),
        tools_(call.tools_file ? ReadTools(*call.tools_file) : ""),
        options_(MakeOptions(With(call.reply, {{"schema", schema_}}))),
        model_(LoadModel(call.model, call.load)),
        sequence_(Make<Sequence>(glyd_sequence_new, model_.get())) {
    if (call.schema_file) CheckSchema();
    if (call.tools_file) CheckTools();
    Clear();
  }

  void Clear() {
    messages_.clear();
    awaited_.clear();
    if (call_.system) messages_.push_back(Message("system", *call_.system));
  }

  // The call whose result the next turn is, if there is one.
  const ToolCalls::Valid* awaited() const { return awaited_.empty() ? nullptr : &awaited_.front(); }

  // A turn that fails is not remembered.
  void Answer(const std::string& turn, const CtrlC* ctrl_c = nullptr) {
    std::vector<JsonObject> messages = messages_;
    messages.push_back(Message(awaited() ? "tool" : "user", turn));
    if (awaited())
      messages.back().Text("tool_call_id", awaited()->id).Text("name", awaited()->name);
    if (awaited_.size() > 1) {
      awaited_.erase(awaited_.begin());
      messages_ = std::move(messages);
      return;
    }
    const Reply reply = ReadReply(call_.raw ? Complete(turn) : Chat(messages), !call_.json, ctrl_c);
    const ToolCalls calls(reply.message, reply.arguments);
    messages.push_back(JsonObject::FromText(reply.message));
    messages_ = std::move(messages);
    awaited_ = calls.valid;
    call_.json ? PrintJson(reply) : PrintEnding(reply, calls);
    NoteSpeed(reply);
  }

 private:
  // A reply of no tokens has nothing else to refuse, so the file can be named.
  void CheckSchema() {
    const Options options = MakeOptions({{"schema", schema_}, {"max_tokens", 0}});
    try {
      Make<Stream>(glyd_generate, sequence_.get(), options.get());
    } catch (const Failure& failure) {
      RefuseFile(*call_.schema_file, failure.what());
    }
  }

  void CheckTools() {
    const std::string request = Request({Message("user", "?")}, tools_);
    try {
      Fill<std::string>(0, glyd_chat_render, model_.get(), request.c_str(), nullptr);
    } catch (const Failure& failure) {
      RefuseFile(*call_.tools_file, failure.what());
    }
  }

  std::string Request(const std::vector<JsonObject>& messages, const std::string& tools) const {
    JsonObject request = JsonObject().Objects("messages", messages);
    if (!tools.empty()) request.Add("tools", tools);
    if (call_.no_think) request.Bool("enable_thinking", false);
    return request.str();
  }

  Stream Complete(const std::string& text) {
    return Make<Stream>(glyd_complete, sequence_.get(), text.data(), text.size(), options_.get());
  }

  Stream Chat(const std::vector<JsonObject>& messages) {
    const std::string request = Request(messages, tools_);
    return Make<Stream>(glyd_chat, sequence_.get(), request.c_str(), options_.get());
  }

  void PrintJson(const Reply& reply) {
    auto prompt = Fill<Tokens>(0, glyd_sequence_tokens, sequence_.get());
    prompt.resize(IntFact(reply.facts, "prompt_tokens"));
    JsonObject result;
    result.Text("text", reply.text).Ints("tokens", reply.tokens).Ints("prompt_tokens", prompt);
    result.Text("finish", FinishName(reply.finish)).Add("message", reply.message);
    for (const char* key : {"seed", "reused_tokens"}) result.Int(key, IntFact(reply.facts, key));
    for (const char* key : {"first_token_seconds", "decode_seconds"}) {
      result.Float(key, FloatFact(reply.facts, key));
    }
    Print(result.str() + "\n");
  }

  const Call& call_;
  const std::string schema_;
  const std::string tools_;
  Options options_;
  Model model_;
  Sequence sequence_;
  std::vector<JsonObject> messages_;
  std::vector<ToolCalls::Valid> awaited_;
};

// Whether another turn can do better. None can with a damaged model.
bool IsTheTurnsFault(const Failure& failure) {
  return failure.code() == GLYD_ERROR_CONTEXT || failure.code() == GLYD_ERROR_MEMORY ||
         failure.code() == GLYD_ERROR_LIMIT;
}

void Converse(Conversation& conversation) {
  if (InputIsTerminal()) {
    Note("Ctrl-C stops a reply, a final \\ continues a line, /clear starts again, /exit leaves.");
  }
  while (const std::optional<std::string> turn = ReadTurn()) {
    if (*turn == "/exit") return;
    if (*turn == "/clear") conversation.Clear();
    if (*turn == "/clear" || turn->empty()) continue;
    bool is_text = false;
    try {
      RequireText(*turn, "the prompt");
      is_text = true;
      const CtrlC ctrl_c;
      conversation.Answer(*turn, &ctrl_c);
      if (const auto* call = conversation.awaited(); call && InputIsTerminal()) {
        Note("Type the result of " + call->json);
      }
    } catch (const Failure& failure) {
      if (!InputIsTerminal() || (is_text && !IsTheTurnsFault(failure))) throw;
      Note(absl::StrFormat("glyd: %s. Try another message, or /clear.", failure.what()));
    }
  }
}

}  // namespace

void Run(const Call& call) {
  const std::optional<std::string> prompt = call.file ? ReadProse(*call.file) : call.prompt;
  if (call.prompt) RequireText(*call.prompt, "the prompt");
  if (call.system) RequireText(*call.system, "--system");
  Conversation conversation(call);
  if (prompt) {
    conversation.Answer(*prompt);
  } else {
    Converse(conversation);
  }
}

}  // namespace glyd::cli
