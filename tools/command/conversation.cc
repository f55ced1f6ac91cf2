#include "tools/command/conversation.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/files/json_field.h"
#include "tools/client/console.h"
#include "tools/command/input.h"
#include "tools/command/reply.h"

namespace glyd::cli {
namespace {

JsonObject Message(const char* role, const std::string& content) {
  return JsonObject().Text("role", role).Text("content", content);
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

JsonField Fields(const JsonObject& message) { return JsonField::Parse(message.str(), "").value(); }

// The last reply's calls that have no result yet.
std::vector<ToolCalls::Valid> Unanswered(const std::vector<JsonObject>& messages) {
  size_t results = 0;
  auto last = messages.rbegin();
  for (; last != messages.rend() && Fields(*last)["role"].text() == "tool"; ++last) ++results;
  std::vector<ToolCalls::Valid> calls;
  if (last == messages.rend()) return calls;
  Fields(*last)["tool_calls"].ForEachItem([&](const JsonField& call) {
    const std::string name = call["function"]["name"].String();
    calls.push_back({call["id"].String(), name, JsonObject().Text("name", name).str()});
  });
  calls.erase(calls.begin(), calls.begin() + std::min(results, calls.size()));
  return calls;
}

// A request of glyd_chat_restore's, in two parts.
struct SavedRequest {
  std::vector<JsonObject> messages;
  Conversation::Variables variables;
};

SavedRequest TakeApart(const std::string& request, const std::string& path) {
  SavedRequest saved;
  for (const std::string_view member : JsonParts(request)) {
    const std::string object = "{" + std::string(member) + "}";
    const absl::StatusOr<JsonField> fields = JsonField::Parse(object, path);
    if (!fields.ok()) throw Failure(GLYD_ERROR_DAMAGED, std::string(fields.status().message()));
    fields->ForEachMember([&](const std::string& key, const JsonField& value) {
      if (key != "messages") return void(saved.variables.emplace_back(key, member));
      saved.messages.clear();
      for (const std::string_view message : JsonParts(member)) {
        if (!value.Item(saved.messages.size())["role"].is_string()) {
          RefuseFile(path, absl::StrCat("message ", saved.messages.size() + 1, " has no role"));
        }
        saved.messages.push_back(JsonObject::FromText(message));
      }
    });
  }
  return saved;
}

}  // namespace

Conversation::Conversation(const Call& call)
    : call_(call),
      schema_(call.schema_file ? ReadJson(*call.schema_file) : ""),
      tools_(call.tools_file ? ReadTools(*call.tools_file) : ""),
      options_(MakeOptions(With(call.reply, {{"schema", schema_}, {"drop_turns", 1}}))),
      model_(LoadModel(call.model, call.load)),
      sequence_(Make<Sequence>(glyd_sequence_new, model_.get())) {
  if (call.schema_file) CheckSchema();
  if (call.tools_file) CheckRenders(Request({Message("user", "?")}, {}), *call.tools_file);
  Clear();
}

void Conversation::Answer(const std::string& turn, const CtrlC* ctrl_c) {
  std::vector<JsonObject> messages = messages_;
  messages.push_back(Message(awaited() ? "tool" : "user", turn));
  if (awaited()) messages.back().Text("tool_call_id", awaited()->id).Text("name", awaited()->name);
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
  call_.json ? PrintAsJson(reply, sequence_) : PrintEnding(reply, calls);
  NoteSpeed(reply);
}

void Conversation::Clear() {
  messages_.clear();
  variables_.clear();
  awaited_.clear();
  dropped_turns_ = 0;
  if (call_.system) messages_.push_back(Message("system", *call_.system));
}

void Conversation::Save(const std::string& path) const {
  RequireHistory();
  Check(glyd_chat_save(sequence_.get(), Request(messages_, variables_).c_str(), path.c_str(),
                       nullptr));
}

void Conversation::Load(const std::string& path) {
  RequireHistory();
  glyd_sequence* restored = nullptr;
  glyd_facts* found = nullptr;
  Check(glyd_chat_restore(model_.get(), path.c_str(), nullptr, &restored, &found));
  Sequence sequence(restored);
  auto [messages, variables] = TakeApart(TextFact(Facts(found), "request"), path);
  if (call_.system) {
    if (!messages.empty() && Fields(messages[0])["role"].text() == "system") {
      messages.erase(messages.begin());
    }
    messages.insert(messages.begin(), Message("system", *call_.system));
  }
  std::vector<ToolCalls::Valid> awaited = Unanswered(messages);
  std::vector<JsonObject> next = messages;
  if (awaited.empty()) next.push_back(Message("user", "?"));
  CheckRenders(Request(next, variables), path);
  sequence_ = std::move(sequence);
  variables_ = std::move(variables);
  messages_ = std::move(messages);
  awaited_ = std::move(awaited);
  dropped_turns_ = 0;
}

// A reply of no tokens has nothing else to refuse, so the file can be named.
void Conversation::CheckSchema() {
  const Options options = MakeOptions({{"schema", schema_}, {"max_tokens", 0}});
  try {
    Make<Stream>(glyd_generate, sequence_.get(), options.get());
  } catch (const Failure& failure) {
    RefuseFile(*call_.schema_file, failure.what());
  }
}

void Conversation::CheckRenders(const std::string& request, const std::string& path) const {
  try {
    Fill<std::string>(0, glyd_chat_render, model_.get(), request.c_str(), nullptr);
  } catch (const Failure& failure) {
    RefuseFile(path, failure.what());
  }
}

void Conversation::RequireHistory() const {
  if (call_.raw) throw Failure(GLYD_ERROR_ARGUMENT, "with --raw, there is no conversation");
}

std::string Conversation::Request(const std::vector<JsonObject>& messages,
                                  const Variables& variables) const {
  std::vector<std::string> kept;
  for (const auto& [key, member] : variables) {
    const bool has_flag =
        key == "tools" ? !tools_.empty() : key == "enable_thinking" && call_.no_think;
    if (!has_flag) kept.push_back(member);
  }
  JsonObject request = JsonObject::FromText("{" + absl::StrJoin(kept, ",") + "}");
  request.Objects("messages", messages);
  if (!tools_.empty()) request.Add("tools", tools_);
  if (call_.no_think) request.Bool("enable_thinking", false);
  return request.str();
}

Stream Conversation::Complete(const std::string& text) {
  return Make<Stream>(glyd_complete, sequence_.get(), text.data(), text.size(), options_.get());
}

Stream Conversation::Chat(const std::vector<JsonObject>& messages) {
  const std::string request = Request(messages, variables_);
  auto stream = Make<Stream>(glyd_chat, sequence_.get(), request.c_str(), options_.get());
  const int64_t dropped = IntFact(Make<Facts>(glyd_stream_facts, stream.get()), "dropped_turns");
  if (dropped > std::exchange(dropped_turns_, dropped)) {
    Note(absl::StrCat("glyd: the context is nearly full, so the oldest ",
                      dropped == 1 ? "turn is" : absl::StrCat(dropped, " turns are"), " dropped"));
  }
  return stream;
}

}  // namespace glyd::cli
