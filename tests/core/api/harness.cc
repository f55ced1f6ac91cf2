#include "tests/core/api/harness.h"

#include <random>
#include <stdexcept>

#include "absl/base/config.h"
#include "core/api/handles.h"

namespace glyd {

bool Sanitized() {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER) || defined(_WIN32)
  return true;
#else
  return false;
#endif
}

Facts FactsOf(const glyd_facts* facts) {
  Facts all;
  int32_t type = 0;
  for (size_t i = 0; const char* key = glyd_facts_key(facts, i, &type); ++i) {
    Value& value = all.values[key];
    if (type == GLYD_TYPE_INT) Must(glyd_facts_int(facts, key, &value.emplace<int64_t>()));
    if (type == GLYD_TYPE_FLOAT) Must(glyd_facts_float(facts, key, &value.emplace<double>()));
    if (type != GLYD_TYPE_TEXT) continue;
    const char* text = nullptr;
    Must(glyd_facts_text(facts, key, &text));
    value = text;
  }
  return all;
}

Facts FactsOf(glyd_model* model) {
  Owned<glyd_facts> facts;
  Must(glyd_model_facts(model, facts.out()));
  return FactsOf(facts);
}

Facts FactsOf(glyd_stream* stream) {
  Owned<glyd_facts> facts;
  Must(glyd_stream_facts(stream, facts.out()));
  return FactsOf(facts);
}

Outcome Take(glyd_error* error) {
  Outcome outcome{glyd_error_code(error), glyd_error_message(error),
                  FactsOf(glyd_error_facts(error))};
  glyd_error_free(error);
  return outcome;
}

void Must(glyd_error* error) {
  if (error != nullptr) throw std::runtime_error(Take(error).message);
}

testing::AssertionResult FailsWith(glyd_error* error, int32_t code, const std::string& words) {
  const Outcome outcome = Take(error);
  return testing::AssertionResult(outcome.code == code &&
                                  outcome.message.find(words) != std::string::npos)
         << "code " << outcome.code << ": " << outcome.message;
}

Settings operator+(Settings first, const Settings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Owned<glyd_options> Options(const Settings& settings) {
  Owned<glyd_options> options;
  Must(glyd_options_new(options.out()));
  for (const auto& [key, value] : settings) {
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      Must(glyd_options_set_int(options, key.c_str(), *integer));
    } else if (const auto* real = std::get_if<double>(&value)) {
      Must(glyd_options_set_float(options, key.c_str(), *real));
    } else if (const auto& text = std::get<std::string>(value);
               key == "stop" || key == "fallback") {
      Must(glyd_options_add_text(options, key.c_str(), text.data(), text.size()));
    } else {
      Must(glyd_options_set_text(options, key.c_str(), text.c_str()));
    }
  }
  return options;
}

Settings Drawing(int count, int64_t seed) {
  return {{"max_tokens", count}, {"ignore_end", 1}, {"temperature", 1.0}, {"seed", seed}};
}

void PrintTo(const Heard& heard, std::ostream* out) {
  *out << testing::PrintToString(heard.tokens) << testing::PrintToString(heard.log_probabilities)
       << " finish " << heard.finish << " " << heard.error.message;
}

Heard Listen(glyd_stream* stream, size_t most_pieces) {
  Heard heard;
  while (heard.tokens.size() < most_pieces) {
    const glyd_piece* piece = nullptr;
    heard.error = Take(glyd_stream_next(stream, GLYD_FOREVER, &piece));
    if (piece == nullptr) break;
    size_t length = 0;
    const char* text = glyd_piece_text(piece, &length);
    heard.text += heard.pieces.emplace_back(text, length);
    heard.tokens.push_back(glyd_piece_token(piece));
    heard.log_probabilities.push_back(glyd_piece_log_probability(piece));
  }
  heard.finish = glyd_stream_finish(stream);
  heard.facts = FactsOf(stream);
  return heard;
}

Owned<glyd_sequence> NewSequence(glyd_model* model, const Tokens& tokens) {
  Owned<glyd_sequence> sequence;
  Must(glyd_sequence_new(model, sequence.out()));
  Must(glyd_sequence_set(sequence, tokens.data(), tokens.size()));
  return sequence;
}

Owned<glyd_sequence> Fork(glyd_sequence* sequence) {
  Owned<glyd_sequence> fork;
  Must(glyd_sequence_fork(sequence, fork.out()));
  return fork;
}

Owned<glyd_stream> Start(glyd_sequence* sequence, const glyd_options* options) {
  Owned<glyd_stream> stream;
  Must(glyd_generate(sequence, options, stream.out()));
  return stream;
}

namespace {

Heard ListenWithoutError(glyd_stream* stream) {
  Heard heard = Listen(stream);
  if (heard.error.code != GLYD_OK) throw std::runtime_error(heard.error.message);
  return heard;
}

}  // namespace

Heard Generate(glyd_sequence* sequence, const Settings& settings) {
  return ListenWithoutError(Start(sequence, Options(settings)));
}

Heard Chat(glyd_sequence* sequence, const std::string& request, const Settings& settings) {
  Owned<glyd_stream> stream;
  Must(glyd_chat(sequence, request.c_str(), Options(settings), stream.out()));
  return ListenWithoutError(stream);
}

Tokens TokensOf(glyd_sequence* sequence) { return Fetch<Tokens>(glyd_sequence_tokens, sequence); }

std::vector<float> NextLogits(glyd_sequence* sequence) {
  return Fetch<std::vector<float>>(glyd_sequence_logits, sequence, nullptr);
}

std::vector<float> LogitsOf(glyd_model* model, const Tokens& tokens, size_t prompt) {
  return Fetch<std::vector<float>>(glyd_logits, model, tokens.data(), tokens.size(), prompt,
                                   nullptr);
}

Tokens RandomTokens(size_t count, uint32_t seed, int vocabulary) {
  std::minstd_rand random(seed + 1);
  Tokens tokens(count);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random() % vocabulary);
  return tokens;
}

Tokens Bytes(const std::string& text) {
  Tokens tokens;
  for (const unsigned char byte : text) tokens.push_back(byte);
  return tokens;
}

Tokens Join(Tokens first, const Tokens& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Owned<glyd_model> LoadTokenizer(const std::filesystem::path& folder) {
  Owned<glyd_model> model;
  Must(glyd_model_load_tokenizer(folder.string().c_str(), nullptr, model.out()));
  return model;
}

std::filesystem::path CopyChatModel(const ScratchFolder& scratch, const std::string& name) {
  for (const auto& file : std::filesystem::directory_iterator(kChatModel)) {
    scratch.Write(name / file.path().filename(), ReadWholeFile(file));
  }
  return scratch.path() / name;
}

void Watch(glyd_options* load_options, Spy& spy, std::optional<int64_t> parking_bytes) {
  load_options->load.wrap_executor = [&spy](auto executor) {
    return spy.Wrap(std::move(executor));
  };
  load_options->load.executor.parking_bytes = parking_bytes;
}

Owned<glyd_options> ApiTest::OptionsToLoad(const Settings& settings) {
  // A tiny model gains nothing from more threads. Without drafts, each device takes the same steps.
  Owned<glyd_options> options = Options(Settings{{"device", device().cuda ? "cuda" : "cpu"},
                                                 {"max_capability", device().max_capability},
                                                 {"threads", 1},
                                                 {"draft", "none"}} +
                                        settings);
  Watch(options, spy_, parking_bytes_);
  return options;
}

Owned<glyd_model> ApiTest::Load(const Settings& settings, const std::filesystem::path& folder) {
  Owned<glyd_model> model;
  Must(glyd_model_load(folder.string().c_str(), OptionsToLoad(settings), model.out()));
  return model;
}

Settings ApiTest::BudgetFor(int pages, const Settings& settings) {
  const Facts facts = FactsOf(Load(settings));
  return settings +
         Settings{{"memory_budget", facts.Int("used_bytes") + pages * facts.Int("page_bytes")}};
}

}  // namespace glyd

// A status is shared by an atomic count. Where abseil's own library is not instrumented,
// ThreadSanitizer misses the decrement, and takes the last owner's delete for a race.
extern "C" __attribute__((visibility("default"))) const char* __tsan_default_suppressions() {
  return "race:Status::Unref\nrace:^Unref$";
}
