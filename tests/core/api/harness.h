// The C ABI as a test likes it: handles that free themselves, and helpers that throw on failure.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "glyd.h"
#include "tests/core/api/spy.h"
#include "tests/support/devices.h"
#include "tests/support/testing.h"

namespace glyd {

// Its README lists the tokens.
inline constexpr char kChatModel[] = "tests/data/chat_model";
inline constexpr int kVocabulary = 259;
inline constexpr int32_t kBegin = 256;
inline constexpr int32_t kEnd = 257;
inline constexpr char kHello[] = R"({"messages":[{"role":"user","content":"Hello"}]})";

using Tokens = std::vector<int32_t>;

// A sanitizer makes the engine ten to fifty times as slow, and Wine does that to opening files, so
// long tests have a second size.
bool Sanitized();
inline int Sized(int usual, int sanitized) { return Sanitized() ? sanitized : usual; }

struct FreeHandle {
  void operator()(glyd_model* handle) const { glyd_model_free(handle); }
  void operator()(glyd_sequence* handle) const { glyd_sequence_free(handle); }
  void operator()(glyd_stream* handle) const { glyd_stream_free(handle); }
  void operator()(glyd_options* handle) const { glyd_options_free(handle); }
  void operator()(glyd_cancel* handle) const { glyd_cancel_free(handle); }
  void operator()(glyd_facts* handle) const { glyd_facts_free(handle); }
};

template <class T>
class Owned {
 public:
  operator T*() const { return handle_; }  // NOLINT(google-explicit-constructor)
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Owned& operator=(Owned other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() { FreeHandle()(handle_); }

  // Frees what it holds, and gives the place for a function to put a new handle.
  T** out() {
    *this = {};
    return &handle_;
  }

 private:
  T* handle_ = nullptr;
};

using Value = std::variant<int64_t, double, std::string>;

struct Facts {
  std::map<std::string, Value> values;

  int64_t Int(const std::string& key) const { return std::get<int64_t>(values.at(key)); }
  double Float(const std::string& key) const { return std::get<double>(values.at(key)); }
  const std::string& Text(const std::string& key) const {
    return std::get<std::string>(values.at(key));
  }
};

Facts FactsOf(const glyd_facts* facts);
Facts FactsOf(glyd_model* model);
Facts FactsOf(glyd_stream* stream);

struct Outcome {
  int32_t code = GLYD_OK;
  std::string message;
  Facts figures;
};

// These three free the error.
Outcome Take(glyd_error* error);
void Must(glyd_error* error);
testing::AssertionResult FailsWith(glyd_error* error, int32_t code, const std::string& words = "");

using Settings = std::vector<std::pair<std::string, Value>>;
Settings operator+(Settings first, const Settings& second);
Owned<glyd_options> Options(const Settings& settings = {});

// Exactly `count` tokens, sampled with a fixed seed.
Settings Drawing(int count, int64_t seed = 1);

// What a stream delivered. Two are equal if they have the same tokens, with the same bits.
struct Heard {
  Tokens tokens;
  std::vector<float> log_probabilities;
  std::vector<std::string> pieces;
  std::string text;
  int32_t finish = GLYD_FINISH_NONE;
  Outcome error;
  Facts facts;

  bool operator==(const Heard& other) const {
    return tokens == other.tokens && log_probabilities == other.log_probabilities;
  }
};
void PrintTo(const Heard& heard, std::ostream* out);
Heard Listen(glyd_stream* stream, size_t most_pieces = SIZE_MAX);

Owned<glyd_sequence> NewSequence(glyd_model* model, const Tokens& tokens = {});
Owned<glyd_sequence> Fork(glyd_sequence* sequence);
Owned<glyd_stream> Start(glyd_sequence* sequence, const glyd_options* options);
Heard Generate(glyd_sequence* sequence, const Settings& settings);
Heard Chat(glyd_sequence* sequence, const std::string& request, const Settings& settings);
Tokens TokensOf(glyd_sequence* sequence);
std::vector<float> NextLogits(glyd_sequence* sequence);
std::vector<float> LogitsOf(glyd_model* model, const Tokens& tokens, size_t prompt);

// What a function that ends in (out, capacity, count) gives.
template <class Items, class Function, class... Arguments>
Items Fetch(Function function, const Arguments&... arguments) {
  size_t count = 0;
  Must(function(arguments..., nullptr, 0, &count));
  Items items(count, 0);
  Must(function(arguments..., items.data(), count, &count));
  return items;
}

Tokens RandomTokens(size_t count, uint32_t seed, int vocabulary = 100);
Tokens Bytes(const std::string& text);
Tokens Join(Tokens first, const Tokens& second);

Owned<glyd_model> LoadTokenizer(const std::filesystem::path& folder = kChatModel);

// A copy of the chat model, to be changed.
std::filesystem::path CopyChatModel(const ScratchFolder& scratch,
                                    const std::string& name = "model");

// Puts the spy before the executor. With `parking_bytes`, the CPU parks pages as a GPU does.
void Watch(glyd_options* load_options, Spy& spy, std::optional<int64_t> parking_bytes);

class ApiTest : public DeviceTest {
 protected:
  // For this test's device, with the spy in place.
  Owned<glyd_options> OptionsToLoad(const Settings& settings = {});
  Owned<glyd_model> Load(const Settings& settings = {},
                         const std::filesystem::path& folder = kChatModel);

  // A "memory_budget" that leaves room for just so many pages.
  Settings BudgetFor(int pages, const Settings& settings = {});

  Spy spy_;
  std::optional<int64_t> parking_bytes_;  // for the models that are loaded from now on
};

}  // namespace glyd
