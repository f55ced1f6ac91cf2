// Replies under a schema, a forced tool call or a cap on thinking.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/files/json_writer.h"
#include "core/text/replies/message.h"
#include "core/text/token_masker.h"
#include "tests/core/api/allocations.h"
#include "tests/core/api/chat_harness.h"

namespace glyd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kRecord[] = R"({"type": "object", "additionalProperties": false,
  "required": ["n", "tags"], "properties": {"n": {"type": "integer", "minimum": 10, "maximum": 99},
  "tags": {"type": "array", "minItems": 1, "maxItems": 3, "items": {"enum": ["a", "bc"]}}}})";
const std::string kN = R"("n":[1-9][0-9])";
const std::string kTags = R"re("tags":\["(a|bc)"(,"(a|bc)"){0,2}\])re";
const std::string kRecordPattern = "\\{" + kN + "," + kTags + "\\}";

std::string Squeezed(std::string text) {
  std::erase_if(text, IsWhiteSpace);
  return text;
}

Settings Seeded(int seed, const Settings& more) {
  return Settings{{"temperature", 1.0}, {"seed", seed}, {"max_tokens", 400}} + more;
}

// Random weights would otherwise end their thinking with the whole reply.
Owned<glyd_options> WithoutEndTokens(const Settings& settings) {
  auto options = Options(settings);
  for (const int32_t token : {2, 3, kEnd}) Must(glyd_options_set_bias(options, token, -INFINITY));
  return options;
}

class GuidedTest : public ChatTest {};
GLYD_ON_DEVICES(GuidedTest, kTestCpu, kTestCuda);

TEST_P(GuidedTest, EveryKindOfCallMatchesTheSchemaAndEnds) {
  const auto sequence = NewSequence(Load());
  for (int seed = 0; seed < Sized(6, 2); ++seed) {
    const Settings settings = Seeded(seed, {{"schema", kRecord}, {"ignore_end", seed % 2}});
    Owned<glyd_stream> completion;
    Must(glyd_complete(sequence, "x", 1, Options(settings), completion.out()));
    for (const Heard& heard :
         {Listen(completion), Generate(sequence, settings), Chat(sequence, kHello, settings)}) {
      EXPECT_THAT(Squeezed(heard.text), Spells(kRecordPattern));
      EXPECT_EQ(heard.finish, GLYD_FINISH_END);
      EXPECT_EQ(heard.tokens.back() == '}', seed % 2 == 1);
    }
  }
}

TEST_P(GuidedTest, MasksAreMadeBetweenTheHalvesOfAStep) {
  const auto model = Load();
  spy_.Record();
  const Heard heard = Generate(NewSequence(model, {1, 2}),
                               {{"schema", R"({"const": "abcdef"})"}, {"temperature", 0.0}});
  std::string calls;
  for (const Spy::Call& call : spy_.TakeCalls()) calls += call.name + " ";
  EXPECT_EQ(Squeezed(heard.text), "\"abcdef\"");
  EXPECT_THAT(calls, HasSubstr("SetMask Prefill ComputeLogits Collect"));
  EXPECT_THAT(calls, HasSubstr("ComputeLogits Collect SetMask SampleLogits"));
  EXPECT_EQ(FactsOf(model).Int("graphs"), device().cuda ? 2 : 0);
  EXPECT_THAT(calls, testing::Not(HasSubstr("Decode")));
}

TEST_P(GuidedTest, GuidedAndFreeStreamsShareStepsAndKeepTheirBits) {
  const std::vector<std::pair<std::string, Settings>> replies = {
      {Asking(), Drawing(90, 1)},
      {Asking(R"("enable_thinking": false)"), Seeded(2, {{"schema", kRecord}, {"top_p", 0.9}})},
      {Asking(), Drawing(70, 3) + Settings{{"temperature", 0.0}}},
      {Asking(kTools), Seeded(4, {{"tool_choice", "required"}, {"max_thinking_tokens", 9}})},
      {Asking(R"("open": true)"),
       Drawing(60) + Settings{{"temperature", 0.0}, {"max_thinking_tokens", 30}}},
      {Asking(R"("open": true)"),
       Seeded(5, {{"schema", kRecord}, {"max_thinking_tokens", 20}, {"repetition_penalty", 1.2}})}};
  std::vector<Heard> alone;
  {
    const auto model = LoadWith(kThinkerTemplate);
    for (const auto& [request, settings] : replies) {
      alone.push_back(Chat(NewSequence(model), request, settings));
    }
  }
  for (const std::string way : {"usual", "no graph", "drafts", "short of pages"}) {
    SCOPED_TRACE(way);
    const auto model = LoadWith(
        kThinkerTemplate, "",
        {{"graph", way == "no graph" ? 0 : 1}, {"draft", way == "drafts" ? "lookup" : "none"}});
    if (way == "short of pages") spy_.LimitPages(6);
    spy_.Hold("SetSampling");
    spy_.Record();
    std::vector<Owned<glyd_stream>> streams(replies.size());
    for (size_t i = 0; i < replies.size(); ++i) {
      Must(glyd_chat(NewSequence(model), replies[i].first.c_str(), Options(replies[i].second),
                     streams[i].out()));
      if (i == 0) spy_.WaitUntilHeld();
    }
    spy_.Release();
    for (size_t i = 0; i < replies.size(); ++i) EXPECT_EQ(Listen(streams[i]), alone[i]) << i;
    int largest = 0;
    for (const Spy::Call& call : spy_.TakeCalls()) {
      if (call.name == "ComputeLogits") largest = std::max(largest, call.size);
    }
    EXPECT_GE(largest, way == "short of pages" ? 2 : 6);
    EXPECT_EQ(FactsOf(model).Int("guessed_tokens") > 0, way == "drafts");
    EXPECT_EQ(FactsOf(model).Int("page_evictions") > 0, way == "short of pages");
  }
}

TEST_P(GuidedTest, ThinkingIsFreeUntilItsCap) {
  for (const std::string marker : {"", "</think>"}) {
    const auto sequence = NewSequence(LoadWith(kThinkerTemplate, marker, {{"draft", "lookup"}}));
    const Tokens closing = marker.empty() ? Bytes("</think>") : Tokens{kMarker};
    const std::string request = Asking(R"("open": true)");
    const Settings greedy = {{"temperature", 0.0}, {"max_tokens", 200}, {"reuse", 0}};
    const auto think = [&](const Settings& settings) {
      return ChatInParts(sequence, request, WithoutEndTokens(greedy + settings));
    };
    const Tokens free = think({}).tokens;
    for (const int cap : {0, 1, 25}) {
      const Tokens expected = Join({free.begin(), free.begin() + cap}, closing);
      const Parts capped = think({{"max_thinking_tokens", cap}});
      const Parts held = think({{"max_thinking_tokens", cap}, {"schema", kRecord}});
      for (Tokens tokens : {capped.tokens, held.tokens}) {
        tokens.resize(expected.size());
        EXPECT_EQ(tokens, expected) << cap;
      }
      EXPECT_EQ(capped.finish, GLYD_FINISH_MAX_TOKENS);
      EXPECT_THAT(Squeezed(held.text[GLYD_PIECE_ANSWER]), Spells(kRecordPattern));
    }
  }
}

const std::pair<std::string, std::string> kFormsAndMarkers[] = {
    {kThinkerTemplate, "<tool_call>"}, {kXmlTemplate, "<tool_call>"},
    {kGemmaTemplate, "<|tool_call>"},  {kListTemplate, "[TOOL_CALLS]"},
    {kArgsTemplate, "[TOOL_CALLS]"},   {kInstructingTemplate, "<|tool_call|>"},
    {kBareTemplate, "<|python_tag|>"}};
const std::string kWeather = R"re(.*"name":"weather","arguments":\{"city":"(Oslo|Lima)"\}\}\})re";
const std::string kTimeCall = R"re(.*"name":"time","arguments":\{\}\}\})re";

TEST_P(GuidedTest, ToolChoiceForcesValidCallsInEachForm) {
  for (const auto& [source, marker] : kFormsAndMarkers) {
    SCOPED_TRACE(source);
    for (int seed = 0; seed < Sized(4, 1); ++seed) {
      const auto sequence = NewSequence(LoadWith(source, seed % 2 ? "" : marker));
      const auto calls = [&](const char* choice) {
        const Settings settings = {
            {"tool_choice", choice}, {"max_thinking_tokens", 3}, {"max_tokens", 1500}};
        const Parts parts =
            ChatInParts(sequence, Asking(std::string(kTools) + R"(, "parallel_tool_calls": true)"),
                        Options(Seeded(seed, settings)));
        EXPECT_EQ(parts.finish, GLYD_FINISH_END);
        EXPECT_THAT(parts.message, testing::StartsWith(R"({"role":"assistant","content":"",)"));
        EXPECT_THAT(parts.message, testing::Not(HasSubstr("invalid")));
        return parts.calls;
      };
      EXPECT_THAT(calls("required"),
                  testing::AllOf(testing::Not(testing::IsEmpty()),
                                 testing::Each(Spells(kWeather + "|" + kTimeCall))));
      EXPECT_THAT(calls("weather"), ElementsAre(Spells(kWeather)));
      EXPECT_THAT(calls("time"), ElementsAre(Spells(kTimeCall)));
    }
  }
}

TEST_P(GuidedTest, AToolWithEmptyPropertiesGetsNoArguments) {
  const auto& [source, marker] = *std::begin(kFormsAndMarkers);
  const auto sequence = NewSequence(LoadWith(source, marker));
  const auto options = Options(Seeded(1, {{"tool_choice", "time"}, {"max_thinking_tokens", 0}}));
  Must(glyd_options_set_bias(options, '"', 100));
  const std::string tools = R"("tools": [{"name": "time", "parameters":
      {"type": "object", "title": "Time", "properties": {}, "required": []}}])";
  EXPECT_THAT(ChatInParts(sequence, Asking(tools), options).calls, ElementsAre(Spells(kTimeCall)));
}

TEST_P(GuidedTest, ACallThatTheModelOpensIsHeldToTheTools) {
  for (const auto& [source, marker] : kFormsAndMarkers) {
    SCOPED_TRACE(source);
    const auto sequence = NewSequence(LoadWith(source, marker));
    const auto reply = [&](const std::string& keys) {
      const auto options = Options(Seeded(1, {}));
      Must(glyd_options_set_bias(options, kMarker, 100));
      return ChatInParts(sequence, Asking(kTools + keys), options);
    };
    const Parts one = reply(R"(, "parallel_tool_calls": false)");
    EXPECT_THAT(one.calls, ElementsAre(Spells(kWeather + "|" + kTimeCall)));
    EXPECT_EQ(one.finish, GLYD_FINISH_END);
    const Parts none = reply(R"(, "tool_choice": "none")");
    EXPECT_THAT(none.tokens, testing::Not(testing::Contains(kMarker)));
    EXPECT_EQ(none.text[GLYD_PIECE_TOOL_CALL], "");
  }
}

TEST_P(GuidedTest, TextAroundACallIsFreeAndTakesNoMask) {
  const auto sequence = NewSequence(LoadWith(kArgsTemplate, "[TOOL_CALLS]"));
  const auto masks_for = [&](const Tokens& reply) {
    spy_.Record();
    EXPECT_EQ(Say(sequence, Asking(kTools), reply).finish, GLYD_FINISH_END);
    const std::vector<Spy::Call> calls = spy_.TakeCalls();
    return std::count_if(calls.begin(), calls.end(),
                         [](auto& call) { return call.name == "SetMask"; });
  };
  const Tokens text = Bytes("Some [TOOL_CALLS] text");
  const Tokens call = Join({kMarker}, Bytes("time[ARGS]{}"));
  EXPECT_EQ(masks_for(text), 0);
  EXPECT_EQ(masks_for(Join(Join(text, call), text)), masks_for(call));
}

TEST_P(GuidedTest, FreeTextAroundCallsIsDraftedAndStaysTheSame) {
  const auto replies = [&](glyd_model* model) {
    std::vector<Tokens> all;
    for (int seed = 0; seed < Sized(6, 2); ++seed) {
      // Text of two tokens is easy to predict, and so is the marker that follows it.
      const auto options = Options(Seeded(seed, {{"max_tokens", 300}}));
      Must(glyd_options_set_bias(options, 'a', 100));
      Must(glyd_options_set_bias(options, kMarker, 97));
      all.push_back(ChatInParts(NewSequence(model), Asking(kTools), options).tokens);
      EXPECT_THAT(all.back(), testing::Contains(kMarker));
    }
    return all;
  };
  const std::vector<Tokens> usual = replies(LoadWith(kArgsTemplate, "[TOOL_CALLS]"));
  const auto drafting = LoadWith(kArgsTemplate, "[TOOL_CALLS]", {{"draft", "lookup"}});
  EXPECT_EQ(replies(drafting), usual);
  EXPECT_GT(FactsOf(drafting).Int("accepted_tokens"), 0);
}

TEST_P(GuidedTest, ASchemaLeavesRoomForThinkingCallsAndMarkersInStrings) {
  const auto sequence = NewSequence(LoadWith(kThinkerTemplate));
  const Settings strings = {{"schema", R"({"type": "string"})"}};
  const auto say = [&](const std::string& text) {
    return Say(sequence, Asking(kTools), Bytes(text), strings).text;
  };
  EXPECT_THAT(say("<think>{x</think>\n\n\"<think><tool_call>\""),
              ElementsAre("\"<think><tool_call>\"", "{x", ""));
  const std::string call = R"({"name": "time", "arguments": {}})";
  EXPECT_THAT(say("<tool_call>\n" + call + "\n</tool_call>"), ElementsAre("", "", call));
  // An end token that the mask forbids is what logits that are no numbers would give.
  for (const char* unfinished : {"", "<think>a", "<think></think>", "\"a"}) {
    EXPECT_THAT([&] { say(unfinished); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr("not numbers")));
  }
}

TEST_P(GuidedTest, WhatCannotBeDoneIsRefused) {
  const auto expect = [](const Outcome& outcome, int32_t code, const char* words) {
    EXPECT_EQ(outcome.code, code) << outcome.message;
    EXPECT_THAT(outcome.message, HasSubstr(words));
  };
  const Settings required = {{"tool_choice", "required"}};
  expect(
      Refusal(LoadWith(kUnknownFormTemplate), Asking(kTools), required + Settings{{"raw_text", 1}}),
      GLYD_ERROR_UNSUPPORTED, "no form of tool call");
  const auto model = LoadWith(kThinkerTemplate);
  expect(Refusal(model, Asking(), required), GLYD_ERROR_ARGUMENT, "no \"tools\"");
  expect(Refusal(model, Asking(kTools), {{"tool_choice", "nap"}}), GLYD_ERROR_ARGUMENT, "\"nap\"");
  expect(Refusal(model, Asking(R"("tools": [{"name": "f", "parameters": {"type": "array"}}])"),
                 required),
         GLYD_ERROR_ARGUMENT, "tool \"f\"");
  expect(
      Refusal(
          model,
          Asking(
              R"("tools": [{"name": "f", "parameters": {"unevaluatedProperties": {"not": {"minLength": 2}}}}])"),
          required),
      GLYD_ERROR_UNSUPPORTED, "tool \"f\"");
  expect(Refusal(model, Asking(), {{"schema", "{"}}), GLYD_ERROR_ARGUMENT, "JSON");

  const auto sequence = NewSequence(model, {1});
  Owned<glyd_stream> stream;
  expect(Take(glyd_generate(sequence, Options(required), stream.out())), GLYD_ERROR_ARGUMENT,
         "needs a chat");
  const auto options = Options({{"schema", R"({"const": true})"}});
  Must(glyd_options_set_bias(options, 'u', -INFINITY));
  const Heard heard = Listen(Start(sequence, options));
  EXPECT_EQ(Squeezed(heard.text), "tr");
  expect(heard.error, GLYD_ERROR_ARGUMENT, "the biases forbid");
}

TEST_P(GuidedTest, AReplyIsWholeOrOutOfMemoryWhateverFails) {
  const std::string request = Asking(R"("tools": [{"name": "f"}], "open": true)");
  const auto options =
      Options(Seeded(1, {{"tool_choice", "f"}, {"max_thinking_tokens", 1}, {"reuse", 0}}));
  const auto model = LoadWith(kArgsTemplate, "[TOOL_CALLS]");
  const auto sequence = NewSequence(model);
  const std::string expected = ChatInParts(sequence, request, options).message;
  std::string message(1000, 0);
  const auto chat = [&] {
    Owned<glyd_stream> stream;
    glyd_error* error = glyd_chat(sequence, request.c_str(), options, stream.out());
    for (const glyd_piece* piece = nullptr; !error && !glyd_stream_finish(stream);) {
      error = glyd_stream_next(stream, GLYD_FOREVER, &piece);
    }
    size_t count = 0;
    if (!error) error = glyd_stream_message(stream, message.data(), message.size(), &count);
    const int32_t code = glyd_error_code(error);
    glyd_error_free(error);
    return code == GLYD_ERROR_MEMORY || std::string_view(message.data(), count) == expected;
  };
  // Later failures of the host's are spaced out, as the steps repeat one another.
  for (int n = 0, failed = !device().cuda; failed; n += Sized(1, 11) + n / 100) {
    FailAllocation(n, /*lasting=*/false);
    const bool sound = chat();
    failed = StopFailingAllocations();
    ASSERT_TRUE(sound) << n;
  }
  for (int n = 0; n < Sized(24, 8); ++n) {
    spy_.SetFault([spared = n](const std::string& call) mutable {
      return call != "Collect" && spared-- == 0 ? errors::OutOfMemory("full") : absl::OkStatus();
    });
    ASSERT_TRUE(chat()) << n;
  }
}

TEST_P(GuidedTest, AMaskThatTakesTooMuchWorkFailsOnlyItsOwnReply) {
  // To offer any one key, it must count those that could still follow.
  std::string properties;
  for (int i = 0; i < 3000; ++i) absl::StrAppend(&properties, i > 0 ? "," : "", "\"k", i, "\":{}");
  const std::string costly = R"({"type": "object", "minProperties": 2500, "properties": {)" +
                             properties + R"(}, "dependentRequired": {"k1": ["k2"]}})";
  const auto model = Load();
  const Settings modest = Seeded(1, {{"schema", kRecord}});
  const Heard expected = Generate(NewSequence(model, {1}), modest);
  const auto failing = Start(NewSequence(model, {1}), Options(Seeded(1, {{"schema", costly}})));
  EXPECT_EQ(Generate(NewSequence(model, {1}), modest), expected);
  const Outcome outcome = Listen(failing).error;
  EXPECT_EQ(outcome.code, GLYD_ERROR_LIMIT);
  EXPECT_THAT(outcome.message, HasSubstr("too costly"));
}

// With tokens that straddle markers.
class MaskerOnText {
 public:
  MaskerOnText(const std::string& tokenizer, const std::string& chat_template) {
    folder_.Write("tokenizer.json", tokenizer);
    folder_.Write("chat_template.jinja", chat_template);
    text_.emplace(ModelText::Load(folder_.path()));
  }

  // The start of `reply` that masks allow, tokenised as usual.
  std::string Allowed(const std::string& reply, const CallOptions& options) {
    const Tokenizer& tokenizer = *text_->tokenizer().value();
    const ChatRequest chat = text_->ReadChat(Asking(kTools), {}).value();
    const auto masker = TokenMasker::For(*text_, tokenizer.size(),
                                         text_->GrammarFor(&chat, options).value(), "", options, {})
                            .value();
    std::string allowed;
    std::vector<uint32_t> mask;
    const Tokens tokens = tokenizer.Encode(reply).value();
    for (const int32_t token : tokens) {
      const bool is_free = masker->free_draws() > 0;
      if (!masker->FillMask(mask).ok() || !Allows(mask, token)) break;
      EXPECT_TRUE(mask.empty() || !is_free) << allowed;
      masker->Accept(token);
      allowed += tokenizer.TokenBytes(token);
    }
    return allowed;
  }

 private:
  const ScratchFolder folder_;
  std::optional<ModelText> text_;
};

TEST(TokenMasker, ATokenMayRunAcrossTheEdgesOfACallIfAllOfItFits) {
  const std::string weather = R"({"name": "weather", "arguments": {"city": "Oslo)";
  const std::string start = "So [TOOL_CALLS][" + weather,
                    wrong_start = R"(So [TOOL_CALLS][{"name": "nap)";
  const std::string next = R"("}}, {"name": "time", "arguments": {}}] Done)",
                    wrong_next = R"("}}, {"nap)";
  std::string added;
  int id = kMarker;
  for (const std::string& piece : {start, wrong_start, next, wrong_next}) {
    added +=
        R"(, {"id": )" + std::to_string(id++) + R"(, "content": )" + QuoteJson(piece) +
        R"(, "special": false, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})";
  }
  std::string tokenizer = ReadWholeFile(std::string(kChatModel) + "/tokenizer.json");
  tokenizer.insert(tokenizer.find(']'), added);
  MaskerOnText masker(tokenizer, kListTemplate);
  EXPECT_EQ(masker.Allowed("a" + start + next, {}), "a" + start + next);
  EXPECT_EQ(masker.Allowed("a" + wrong_start, {}), "a");
  EXPECT_EQ(masker.Allowed(start + wrong_next, {}), start);
  EXPECT_EQ(masker.Allowed(start, {.tool_choice = "none"}), "");
}

TEST(TokenMasker, AllowsWhatModelsUsuallyWrite) {
  TEST_DATA_OR_SKIP(data);
  if (Sanitized()) GTEST_SKIP() << "published tokenizers load slowly under a sanitizer";
  CallOptions record = {.schema = kRecord};
  const std::string answer = "{\n  \"n\": 12,\n  \"tags\": [\"bc\", \"a\"]\n}";
  const auto published = [&](const char* tokenizer, const char* chat_template) {
    return MaskerOnText(ReadWholeFile(data / "tokenizers" / tokenizer / "tokenizer.json"),
                        ReadWholeFile(data / "templates" / chat_template));
  };
  MaskerOnText qwen = published("qwen3", "Qwen-Qwen3-0.6B.jinja");
  const std::string thinking = "<think>\nIs a > b?\n</think>\n\n";
  const std::string call =
      "<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": \"Oslo\"}}\n</tool_call>";
  for (const std::string& reply : {answer, thinking + answer, thinking + call}) {
    EXPECT_EQ(qwen.Allowed(reply, record), reply);
  }
  EXPECT_EQ(qwen.Allowed(thinking + call, {.tool_choice = "required"}), thinking + call);
  EXPECT_EQ(qwen.Allowed(thinking + answer, {.tool_choice = "required"}), thinking);

  EXPECT_EQ(qwen.Allowed("So.\n" + call + "\n" + call, {}), "So.\n" + call + "\n" + call);
  EXPECT_EQ(qwen.Allowed("<tool_call>\n{\"name\": \"nap", {}), "<tool_call>\n{\"name\": \"");

  // Here "><" is one token, which would start the answer wrongly.
  MaskerOnText granite = published("smollm2", "ibm-granite-granite-3.3-2B-Instruct.jinja");
  EXPECT_EQ(granite.Allowed("<think>a><b</think>\n" + answer, record),
            "<think>a><b</think>\n" + answer);
  record.tool_choice = "none";
  EXPECT_EQ(granite.Allowed("<think>a</think><response>", record), "<think>a</think");
}

}  // namespace
}  // namespace glyd
