// The rules at the head of glyd.h: null pointers, buffers, keys and their types.
#include <set>
#include <sstream>
#include <tuple>

#include "core/api/option_table.h"
#include "tests/core/api/harness.h"

namespace glyd {
namespace {

class ArgumentTest : public ApiTest {};
GLYD_ON_DEVICES(ArgumentTest, kTestCpu);

// Calls `function` with each of its pointers null in turn, and the other arguments as given.
template <class... Parameters>
void ExpectNullsRefused(const char* name, glyd_error* (*function)(Parameters...),
                        std::type_identity_t<Parameters>... arguments) {
  for (size_t which = 0; which < sizeof...(Parameters); ++which) {
    size_t index = 0;
    bool changed = false;
    const auto pick = [&]<class T>(T argument) {
      const bool chosen = index++ == which && std::is_pointer_v<T> && argument != T{};
      changed |= chosen;
      return chosen ? T{} : argument;
    };
    const std::tuple<Parameters...> picked{pick(arguments)...};
    if (!changed) continue;
    EXPECT_TRUE(FailsWith(std::apply(function, picked), GLYD_ERROR_ARGUMENT, "null"))
        << name << ", argument " << which;
  }
}
#define EXPECT_NULLS_REFUSED(function, ...) ExpectNullsRefused(#function, function, __VA_ARGS__)

TEST_P(ArgumentTest, NullInAnyPointerIsAnError) {
  const auto model = Load();
  const auto sequence = NewSequence(model, {1});
  const auto stream = Start(NewSequence(model, {1}), nullptr);
  const auto options = Options();
  Owned<glyd_facts> facts;
  Must(glyd_stream_facts(stream, facts.out()));

  glyd_model* new_model;
  glyd_sequence* new_sequence;
  glyd_stream* new_stream;
  glyd_facts* new_facts;
  glyd_options* new_options;
  glyd_cancel* new_cancel;
  const glyd_piece* piece;
  const char* text;
  size_t n;
  int64_t integer;
  double real;
  char bytes[9];
  int32_t ids[9] = {};
  uint32_t mask[9] = {1};
  float floats[9];
  EXPECT_NULLS_REFUSED(glyd_model_load, kChatModel, nullptr, &new_model);
  EXPECT_NULLS_REFUSED(glyd_model_load_tokenizer, kChatModel, nullptr, &new_model);
  EXPECT_NULLS_REFUSED(glyd_model_estimate, kChatModel, nullptr, &new_facts);
  EXPECT_NULLS_REFUSED(glyd_cached_models, bytes, 9, &n);
  EXPECT_NULLS_REFUSED(glyd_model_files, kChatModel, &new_facts);
  EXPECT_NULLS_REFUSED(glyd_model_facts, model, &new_facts);
  EXPECT_NULLS_REFUSED(glyd_model_draw, model, bytes, 9, &n);
  EXPECT_NULLS_REFUSED(glyd_sequence_new, model, &new_sequence);
  EXPECT_NULLS_REFUSED(glyd_chat, sequence, kHello, nullptr, &new_stream);
  EXPECT_NULLS_REFUSED(glyd_complete, sequence, "a", 1, nullptr, &new_stream);
  EXPECT_NULLS_REFUSED(glyd_generate, sequence, nullptr, &new_stream);
  EXPECT_NULLS_REFUSED(glyd_stream_next, stream, 0, &piece);
  EXPECT_NULLS_REFUSED(glyd_stream_facts, stream, &new_facts);
  EXPECT_NULLS_REFUSED(glyd_sequence_set, sequence, ids, 9);
  EXPECT_NULLS_REFUSED(glyd_sequence_append, sequence, ids, 9);
  EXPECT_NULLS_REFUSED(glyd_sequence_rewind, sequence, 0);
  EXPECT_NULLS_REFUSED(glyd_sequence_tokens, sequence, ids, 9, &n);
  EXPECT_NULLS_REFUSED(glyd_sequence_compute, sequence, nullptr);
  EXPECT_NULLS_REFUSED(glyd_sequence_fork, sequence, &new_sequence);
  EXPECT_NULLS_REFUSED(glyd_sequence_save, sequence, "no/file", nullptr);
  EXPECT_NULLS_REFUSED(glyd_sequence_restore, model, "no/file", nullptr, &new_sequence);
  EXPECT_NULLS_REFUSED(glyd_chat_save, sequence, kHello, "no/file", nullptr);
  EXPECT_NULLS_REFUSED(glyd_chat_restore, model, "no/file", nullptr, &new_sequence, &new_facts);
  EXPECT_NULLS_REFUSED(glyd_sequence_logits, sequence, nullptr, floats, 9, &n);
  EXPECT_NULLS_REFUSED(glyd_sequence_sample, sequence, mask, 9, nullptr, ids);
  EXPECT_NULLS_REFUSED(glyd_logits, model, ids, 9, 9, nullptr, floats, 9, &n);
  EXPECT_NULLS_REFUSED(glyd_score, model, ids, 9, nullptr, floats, 9, &n);
  EXPECT_NULLS_REFUSED(glyd_tokenize, model, "a", 1, nullptr, ids, 9, &n);
  EXPECT_NULLS_REFUSED(glyd_detokenize, model, ids, 9, nullptr, bytes, 9, &n);
  EXPECT_NULLS_REFUSED(glyd_token_bytes, model, 1, bytes, 9, &n);
  EXPECT_NULLS_REFUSED(glyd_chat_render, model, kHello, nullptr, bytes, 9, &n);
  EXPECT_NULLS_REFUSED(glyd_chat_tokenize, model, kHello, nullptr, ids, 9, &n);
  EXPECT_NULLS_REFUSED(glyd_options_new, &new_options);
  EXPECT_NULLS_REFUSED(glyd_options_set_int, options, "seed", 1);
  EXPECT_NULLS_REFUSED(glyd_options_set_float, options, "top_p", 1);
  EXPECT_NULLS_REFUSED(glyd_options_set_text, options, "device", "cpu");
  EXPECT_NULLS_REFUSED(glyd_options_add_text, options, "stop", "a", 1);
  EXPECT_NULLS_REFUSED(glyd_options_set_bias, options, 1, 1);
  EXPECT_NULLS_REFUSED(glyd_options_set_cancel, options, nullptr);
  EXPECT_NULLS_REFUSED(glyd_options_on_progress, options, nullptr, nullptr);
  EXPECT_NULLS_REFUSED(glyd_options_on_log, options, nullptr, nullptr);
  EXPECT_NULLS_REFUSED(glyd_options_on_wake, options, nullptr, nullptr);
  EXPECT_NULLS_REFUSED(glyd_cancel_new, &new_cancel);
  EXPECT_NULLS_REFUSED(glyd_system_facts, &new_facts);
  EXPECT_NULLS_REFUSED(glyd_device_count, &n);
  EXPECT_NULLS_REFUSED(glyd_device_facts, 0, &new_facts);
  EXPECT_NULLS_REFUSED(glyd_facts_int, facts, "seed", &integer);
  EXPECT_NULLS_REFUSED(glyd_facts_float, facts, "seed", &real);
  EXPECT_NULLS_REFUSED(glyd_facts_text, facts, "seed", &text);
}

TEST_P(ArgumentTest, WhatCannotFailAcceptsNull) {
  glyd_model_unload(nullptr);
  glyd_cancel_trigger(nullptr);
  size_t length = 1;
  EXPECT_STREQ(glyd_piece_text(nullptr, &length), "");
  EXPECT_EQ(length, 0);
  EXPECT_EQ(glyd_piece_token(nullptr), 0);
  EXPECT_EQ(glyd_piece_kind(nullptr), 0);
  EXPECT_EQ(glyd_piece_log_probability(nullptr), 0);
  EXPECT_EQ(glyd_piece_alternatives(nullptr, nullptr, nullptr), 0);
  EXPECT_EQ(glyd_stream_finish(nullptr), 0);
  EXPECT_EQ(glyd_facts_key(nullptr, 0, nullptr), nullptr);
  EXPECT_EQ(Take(nullptr).message, "");

  const auto options = Options(Drawing(2));
  Must(glyd_options_on_wake(options, nullptr, nullptr));
  Must(glyd_options_on_log(options, nullptr, nullptr));
  Must(glyd_options_on_progress(options, nullptr, nullptr));
  Must(glyd_options_set_cancel(options, nullptr));
  EXPECT_EQ(Listen(Start(NewSequence(Load(), {1}), options)).tokens.size(), 2);
}

template <class T, class Function, class... Arguments>
void ExpectBufferRules(Function function, const Arguments&... arguments) {
  const auto whole = Fetch<std::vector<T>>(function, arguments...);
  const size_t size = whole.size();
  ASSERT_GT(size, 0);
  for (const size_t capacity : {size_t{0}, size - 1, size}) {
    std::vector<T> expected(size + 1, 77);
    std::vector<T> buffer = expected;
    size_t count = 0;
    const Outcome outcome = Take(function(arguments..., buffer.data(), capacity, &count));
    EXPECT_EQ(count, size);
    if (capacity == size) {
      std::copy(whole.begin(), whole.end(), expected.begin());
    } else {
      ASSERT_EQ(outcome.code, GLYD_ERROR_BUFFER);
      EXPECT_EQ(outcome.figures.Int("needed"), size);
    }
    EXPECT_TRUE(buffer == expected);
  }
}

TEST_P(ArgumentTest, ABufferIsFilledWholeOrNotAtAll) {
  const auto model = Load();
  const int32_t ids[] = {'a', 'b', 'c'};
  const auto sequence = NewSequence(model, {1});
  ExpectBufferRules<char>(glyd_model_draw, model);
  ExpectBufferRules<int32_t>(glyd_sequence_tokens, sequence);
  ExpectBufferRules<float>(glyd_sequence_logits, sequence, nullptr);
  ExpectBufferRules<float>(glyd_logits, model, ids, 3, 2, nullptr);
  ExpectBufferRules<float>(glyd_score, model, ids, 3, nullptr);
  const char* const texts[] = {"a", "bc"};
  ExpectBufferRules<float>(glyd_embed, model, texts, nullptr, 2, nullptr,
                           Options({{"pooling", "last"}}));
  ExpectBufferRules<int32_t>(glyd_tokenize, model, "abc", 3, nullptr);
  ExpectBufferRules<char>(glyd_detokenize, model, ids, 3, nullptr);
  ExpectBufferRules<char>(glyd_token_bytes, model, kEnd);
  ExpectBufferRules<char>(glyd_chat_render, model, kHello, nullptr);
  ExpectBufferRules<int32_t>(glyd_chat_tokenize, model, kHello, nullptr);
}

TEST_P(ArgumentTest, WrongKeysTypesAndTokensAreNamed) {
  const auto model = Load();
  const auto sequence = NewSequence(model);
  const auto options = Options();
  Owned<glyd_model> other;
  Owned<glyd_stream> stream;
  Owned<glyd_facts> facts;
  Must(glyd_model_facts(model, facts.out()));
  const int32_t ids[] = {1, kVocabulary, -1};
  int64_t integer = 0;
  size_t count = 0;
  const std::pair<glyd_error*, const char*> cases[] = {
      {glyd_options_set_int(options, "sed", 1), "\"sed\" is unknown"},
      {glyd_options_set_int(options, "\xff", 1), "\"\uFFFD\" is unknown"},
      {glyd_options_set_int(options, "top_p", 1), "of type float"},
      {glyd_options_set_int(options, "alternatives", 21), "21 is outside 0 to 20"},
      {glyd_options_set_text(options, "layout", "4bit"), "auto, bf16, 12bit or smallest"},
      {glyd_options_add_text(options, "stop", "\xc3", 1), "not UTF-8"},
      {glyd_model_load(kChatModel, Options({{"seed", 1}}), other.out()), "\"seed\""},
      {glyd_generate(sequence, Options({{"context", 9}}), stream.out()), "\"context\""},
      {glyd_generate(sequence, nullptr, stream.out()), "no tokens"},
      {glyd_chat(sequence, "{", nullptr, stream.out()), ""},
      {glyd_complete(sequence, "\xff", 1, nullptr, stream.out()), "UTF-8"},
      {glyd_sequence_set(sequence, ids, 2), "token 259"},
      {glyd_sequence_append(sequence, ids + 2, 1), "token -1"},
      {glyd_logits(model, ids, 1, 2, nullptr, nullptr, 0, &count), "a prompt of 2"},
      {glyd_facts_int(facts, "device", &integer), "of type text"},
      {glyd_device_facts(SIZE_MAX, facts.out()), "no device"},
  };
  for (const auto& [error, words] : cases)
    EXPECT_TRUE(FailsWith(error, GLYD_ERROR_ARGUMENT, words));
  EXPECT_TRUE(FailsWith(glyd_sequence_append(sequence, ids, SIZE_MAX), GLYD_ERROR_CONTEXT));
  EXPECT_EQ(TokensOf(sequence), Tokens());
}

// "key type" for each key that glyd.h lists, by the heading above it: "Model facts".
std::map<std::string, std::set<std::string>> DocumentedKeys() {
  std::map<std::string, std::set<std::string>> keys;
  std::istringstream header(ReadWholeFile("include/glyd.h"));
  std::string heading;
  for (std::string line; std::getline(header, line);) {
    std::istringstream words(line);
    std::string opening, first, second;
    words >> opening >> first >> second;
    if (line.starts_with(" *   \"")) {
      keys[heading].insert(first.substr(1, first.size() - 2) + " " + second);
    } else if (second.starts_with("options:") || second == "options," ||
               second.starts_with("facts:") || second == "facts,") {
      heading = first + " " + second.substr(0, second.size() - 1);
    }
  }
  return keys;
}

std::set<std::string> KeysOf(const Facts& facts) {
  constexpr const char* kTypes[] = {" int", " float", " text"};
  std::set<std::string> keys;
  for (const auto& [key, value] : facts.values) keys.insert(key + kTypes[value.index()]);
  return keys;
}

TEST_P(ArgumentTest, TheHeaderListsEveryKeyWithItsType) {
  auto documented = DocumentedKeys();
  std::set<std::string> options[2];
  for (const Option& option : AllOptions()) {
    options[option.sort].insert(std::string(option.key) + " " + option.type());
  }
  documented["Load options"].merge(documented["Packing options"]);
  EXPECT_EQ(options[Option::kLoad], documented["Load options"]);
  documented["Reply options"].merge(documented["Save options"]);
  documented["Reply options"].merge(documented["Embedding options"]);
  documented["Reply options"].merge(documented["Text options"]);
  EXPECT_EQ(options[Option::kCall], documented["Reply options"]);

  const auto model = Load();
  EXPECT_EQ(KeysOf(FactsOf(model)), documented["Model facts"]);
  EXPECT_EQ(KeysOf(Generate(NewSequence(model, {1}), Drawing(1)).facts),
            documented["Stream facts"]);
  Owned<glyd_facts> facts;
  Must(glyd_model_estimate(kChatModel, OptionsToLoad({{"measure_speed", 1}}), facts.out()));
  EXPECT_EQ(KeysOf(FactsOf(facts)), documented["Estimate facts"]);
  Must(glyd_system_facts(facts.out()));
  EXPECT_EQ(KeysOf(FactsOf(facts)), documented["System facts"]);
  Must(glyd_device_facts(0, facts.out()));
  if (FactsOf(facts).Text("device") == "cpu") {
    documented["Device facts"].erase("capability int");
    documented["Device facts"].erase("total_bytes int");
  }
  EXPECT_EQ(KeysOf(FactsOf(facts)), documented["Device facts"]);
}

}  // namespace
}  // namespace glyd
