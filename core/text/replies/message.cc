#include "core/text/replies/message.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/files/json_file.h"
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

std::string QuoteJson(std::string_view text) { return '"' + EscapeJson(text) + '"'; }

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
  std::vector<std::string> valid;
  std::vector<std::string> invalid;
  for (const Call& call : calls_) {
    const std::string fault =
        call.fault.empty() ? FaultOf(call.arguments) : std::string(call.fault);
    if (fault.empty()) {
      valid.push_back(
          absl::StrCat(R"({"id":")", call.identity.id, R"(","type":"function","function":{"name":)",
                       QuoteJson(call.identity.name), R"(,"arguments":)", call.arguments, "}}"));
    } else {
      invalid.push_back(absl::StrCat(R"({"text":)", QuoteJson(call.text), R"(,"reason":)",
                                     QuoteJson(fault), "}"));
    }
  }

  std::string json = R"({"role":"assistant","content":)" + QuoteJson(answer_);
  // Without the key, a template takes what stands before that marker for thinking.
  const bool quotes_marker =
      !end_of_thinking_.empty() && answer_.find(end_of_thinking_) != answer_.npos;
  if (!thinking_.empty() || quotes_marker) {
    json += R"(,"reasoning_content":)" + QuoteJson(thinking_);
  }
  const auto add_list = [&](const char* key, const std::vector<std::string>& items) {
    if (!items.empty()) absl::StrAppend(&json, ",\"", key, "\":[", absl::StrJoin(items, ","), "]");
  };
  add_list("tool_calls", valid);
  add_list("invalid_tool_calls", invalid);
  return json + "}";
}

}  // namespace glyd
