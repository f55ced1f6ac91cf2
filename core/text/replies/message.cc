#include "core/text/replies/message.h"

#include "absl/strings/str_cat.h"
#include "core/files/json_file.h"
#include "core/files/json_writer.h"
#include "kernels/base/sampling.h"

namespace glyd {
namespace {

// A request holds arguments inside its own object, "messages", a message, "tool_calls", a call and
// "function".
constexpr int kLevelsAroundArguments = 6;

// Empty for arguments that the next request can take.
std::string FaultOf(const std::string& arguments) {
  ArgumentsReader reader(schema::Notation::kJson);
  for (const char byte : arguments) reader.Take(byte);
  if (!reader.done()) return "it was cut short";
  if (!arguments.starts_with('{')) return "its arguments are no object";
  const absl::Status parsed = ParseJson(std::string(kLevelsAroundArguments, '[') + arguments +
                                        std::string(kLevelsAroundArguments, ']'))
                                  .status();
  return parsed.ok() ? "" : absl::StrCat("its arguments are faulty: ", parsed.message());
}

}  // namespace

std::string CallId(uint64_t seed, std::string_view text) {
  constexpr std::string_view kDigits =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  uint64_t hash = Scramble(seed);
  for (const unsigned char byte : text) hash = Scramble(hash + byte);
  std::string id;
  for (; id.size() < 9; hash /= kDigits.size()) id += kDigits[hash % kDigits.size()];
  return id;
}

CallIdentity MessageBuilder::Add(const Segment& segment) {
  if (segment.kind == PieceKind::kAnswer) answer_ += segment.text;
  if (segment.kind == PieceKind::kThinking) thinking_ += segment.text;
  if (segment.kind != PieceKind::kToolCall) return {};

  if (segment.starts_call) calls_.emplace_back();
  Call& call = calls_.back();
  if (!segment.name.empty()) {
    call.identity = {named_calls_, CallId(id_seed_ + named_calls_, segment.name), segment.name};
    ++named_calls_;
  }
  call.text += segment.text;
  call.arguments += segment.arguments;
  if (!segment.fault.empty()) call.fault = segment.fault;
  return call.identity;
}

std::string MessageBuilder::ToJson() const {
  std::vector<JsonObject> valid;
  std::vector<JsonObject> invalid;
  for (const Call& call : calls_) {
    const std::string fault =
        call.fault.empty() ? FaultOf(call.arguments) : std::string(call.fault);
    if (fault.empty()) {
      const JsonObject function =
          JsonObject().Text("name", call.identity.name).Add("arguments", call.arguments);
      valid.push_back(JsonObject().Text("id", call.identity.id).Text("type", "function"));
      valid.back().Object("function", function);
    } else {
      invalid.push_back(JsonObject().Text("text", call.text).Text("reason", fault));
    }
  }

  JsonObject message = JsonObject().Text("role", "assistant").Text("content", answer_);
  // Without the key, a template takes what stands before that marker for thinking.
  const bool quotes_marker =
      !end_of_thinking_.empty() && answer_.find(end_of_thinking_) != answer_.npos;
  if (!thinking_.empty() || quotes_marker) message.Text("reasoning_content", thinking_);
  if (!valid.empty()) message.Objects("tool_calls", valid);
  if (!invalid.empty()) message.Objects("invalid_tool_calls", invalid);
  return message.str();
}

}  // namespace glyd
