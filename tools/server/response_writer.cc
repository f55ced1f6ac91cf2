#include "tools/server/response_writer.h"

#include <algorithm>
#include <ctime>
#include <random>
#include <set>

#include "absl/strings/str_format.h"
#include "core/base/utf8.h"

namespace glyd::server {
namespace {

// JSON has no minus infinity. This is OpenAI's value for a token that is out of the question.
double Finite(float log_probability) { return std::max(-9999.0F, log_probability); }

// A token may be a part of a character.
std::string TextOfToken(const std::string& bytes) {
  if (ValidUtf8Prefix(bytes) == bytes.size()) return bytes;
  std::string text = "bytes:";
  for (const unsigned char byte : bytes) absl::StrAppendFormat(&text, "\\x%02x", byte);
  return text;
}

JsonObject ChatCandidate(const Delta::Candidate& candidate) {
  return JsonObject()
      .Text("token", TextOfToken(candidate.bytes))
      .Float("logprob", Finite(candidate.log_probability))
      .Ints("bytes", std::vector<uint8_t>(candidate.bytes.begin(), candidate.bytes.end()));
}

JsonObject ChatLogProbabilities(const std::vector<Delta::Token>& tokens) {
  std::vector<JsonObject> content;
  for (const Delta::Token& token : tokens) {
    std::vector<JsonObject> likeliest;
    for (const Delta::Candidate& each : token.likeliest) likeliest.push_back(ChatCandidate(each));
    content.push_back(ChatCandidate(token.chosen).Objects("top_logprobs", likeliest));
  }
  return JsonObject().Objects("content", content).Add("refusal", "null");
}

JsonObject CompletionLogProbabilities(const std::vector<Delta::Token>& tokens) {
  std::vector<std::string> texts, values;
  std::vector<JsonObject> likeliest;
  std::vector<int64_t> offsets;
  for (const Delta::Token& token : tokens) {
    texts.push_back(QuoteJson(TextOfToken(token.chosen.bytes)));
    values.push_back(absl::StrFormat("%.17g", Finite(token.chosen.log_probability)));
    offsets.push_back(token.offset);
    JsonObject& by_text = likeliest.emplace_back();
    std::set<std::string> seen;
    const auto add = [&](const Delta::Candidate& candidate) {
      if (!seen.insert(candidate.bytes).second) return;
      by_text.Float(TextOfToken(candidate.bytes), Finite(candidate.log_probability));
    };
    std::ranges::for_each(token.likeliest, add);
    add(token.chosen);
  }
  return JsonObject()
      .Add("tokens", "[" + absl::StrJoin(texts, ",") + "]")
      .Add("token_logprobs", "[" + absl::StrJoin(values, ",") + "]")
      .Objects("top_logprobs", likeliest)
      .Ints("text_offset", offsets);
}

JsonObject WithReasoningAndCalls(JsonObject message, const Delta& delta, bool streamed) {
  if (!delta.reasoning.empty()) message.Text("reasoning_content", delta.reasoning);
  std::vector<JsonObject> calls;
  for (const Delta::Call& call : delta.calls) {
    JsonObject& entry = calls.emplace_back();
    JsonObject function;
    if (streamed) entry.Int("index", call.index);
    if (!call.id.empty()) {
      entry.Text("id", call.id).Text("type", "function");
      function.Text("name", call.name);
    }
    entry.Object("function", function.Text("arguments", call.arguments));
  }
  if (!calls.empty()) message.Objects("tool_calls", calls);
  return message;
}

JsonObject UsageOf(const Usage& usage) {
  JsonObject json;
  json.Int("prompt_tokens", usage.prompt_tokens)
      .Int("completion_tokens", usage.completion_tokens)
      .Int("total_tokens", usage.prompt_tokens + usage.completion_tokens)
      .Object("prompt_tokens_details", JsonObject().Int("cached_tokens", usage.cached_tokens))
      .Object("completion_tokens_details",
              JsonObject().Int("reasoning_tokens", usage.reasoning_tokens));
  if (usage.dropped_turns > 0) json.Int("dropped_turns", usage.dropped_turns);
  return json;
}

}  // namespace

ResponseWriter::ResponseWriter(const Presentation& presentation, const std::string& model)
    : presentation_(presentation) {
  std::random_device random;
  const char* object = !is_chat()            ? "text_completion"
                       : presentation.stream ? "chat.completion.chunk"
                                             : "chat.completion";
  head_.Text("id", absl::StrFormat("%s-%08x%08x%08x", is_chat() ? "chatcmpl" : "cmpl", random(),
                                   random(), random()));
  head_.Text("object", object).Int("created", std::time(nullptr)).Text("model", model);
}

std::string ResponseWriter::Whole(const std::vector<Delta>& choices, const Usage& usage) const {
  std::vector<JsonObject> listed;
  for (const Delta& reply : choices) {
    const bool only_calls = reply.content.empty() && !reply.calls.empty();
    JsonObject message;
    message.Text("role", "assistant")
        .Add("content", only_calls ? "null" : QuoteJson(reply.content));
    message.Add("refusal", "null");
    listed.push_back(
        ChoiceOf(listed.size(), reply, WithReasoningAndCalls(message, reply, /*streamed=*/false)));
  }
  return JsonObject(head_).Objects("choices", listed).Object("usage", UsageOf(usage)).str();
}

std::string ResponseWriter::Opening(size_t choices) const {
  std::string events;
  for (size_t i = 0; is_chat() && i < choices; ++i) {
    events += EventOf(ChoiceOf(i, {}, JsonObject().Text("role", "assistant").Text("content", "")));
  }
  return events;
}

std::string ResponseWriter::Event(size_t choice, const Delta& delta) const {
  if (delta.empty() && delta.finish_reason == nullptr) return "";
  JsonObject message;
  if (!delta.content.empty()) message.Text("content", delta.content);
  return EventOf(ChoiceOf(choice, delta, WithReasoningAndCalls(message, delta, /*streamed=*/true)));
}

std::string ResponseWriter::Closing(const Usage& usage) const {
  const std::string last =
      JsonObject(head_).Objects("choices", {}).Object("usage", UsageOf(usage)).str();
  return (presentation_.include_usage ? AsEvent(last) : "") + AsEvent("[DONE]");
}

JsonObject ResponseWriter::ChoiceOf(size_t index, const Delta& delta,
                                    const JsonObject& message) const {
  JsonObject choice;
  choice.Int("index", static_cast<int64_t>(index));
  if (is_chat()) {
    choice.Object(presentation_.stream ? "delta" : "message", message);
  } else {
    choice.Text("text", delta.content);
  }
  if (!presentation_.log_probabilities || (presentation_.stream && delta.tokens.empty())) {
    choice.Add("logprobs", "null");
  } else {
    choice.Object("logprobs", is_chat() ? ChatLogProbabilities(delta.tokens)
                                        : CompletionLogProbabilities(delta.tokens));
  }
  return choice.Add("finish_reason", delta.finish_reason ? QuoteJson(delta.finish_reason) : "null");
}

std::string ResponseWriter::EventOf(const JsonObject& choice) const {
  JsonObject chunk = JsonObject(head_).Objects("choices", {choice});
  if (presentation_.include_usage) chunk.Add("usage", "null");
  return AsEvent(chunk.str());
}

std::string AsEvent(const std::string& data) { return "data: " + data + "\n\n"; }

}  // namespace glyd::server
