// glyd.h for the project's programs: handles that free themselves, and errors as exceptions.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "glyd.h"

namespace glyd::cli {

// With GLYD_ERROR_ARGUMENT, the program was called wrongly.
class Failure : public std::runtime_error {
 public:
  Failure(int32_t code, const std::string& message) : std::runtime_error(message), code_(code) {}

  int32_t code() const { return code_; }

 private:
  int32_t code_;
};

// Frees the error, if there is one, and throws it as a Failure.
void Check(glyd_error* error);

template <auto kFree>
struct Freer {
  void operator()(auto* handle) const { kFree(handle); }
};
using Model = std::unique_ptr<glyd_model, Freer<glyd_model_free>>;
using Sequence = std::unique_ptr<glyd_sequence, Freer<glyd_sequence_free>>;
using Stream = std::unique_ptr<glyd_stream, Freer<glyd_stream_free>>;
using Options = std::unique_ptr<glyd_options, Freer<glyd_options_free>>;
using Cancel = std::unique_ptr<glyd_cancel, Freer<glyd_cancel_free>>;
using Facts = std::unique_ptr<glyd_facts, Freer<glyd_facts_free>>;
using Tokens = std::vector<int32_t>;

// Calls a function whose last argument receives a handle.
template <class Handle>
Handle Make(auto function, auto... arguments) {
  typename Handle::pointer made = nullptr;
  Check(function(arguments..., &made));
  return Handle(made);
}

// Calls a function that ends in (out, capacity, count). If `room` is enough, it is called once.
template <class Container>
Container Fill(size_t room, auto function, auto... arguments) {
  Container items(room + 1, {});
  size_t count = 0;
  glyd_error* error = function(arguments..., items.data(), items.size(), &count);
  if (glyd_error_code(error) == GLYD_ERROR_BUFFER) {
    glyd_error_free(error);
    items.resize(count);
    error = function(arguments..., items.data(), items.size(), &count);
  }
  Check(error);
  items.resize(count);
  return items;
}

int64_t IntFact(const Facts& facts, const char* key);
double FloatFact(const Facts& facts, const char* key);
std::string TextFact(const Facts& facts, const char* key);

// The GPUs' facts, and then the CPU's.
std::vector<Facts> ListDevices();

// Options by key, in a form that can be copied and changed.
using Setting = std::variant<int64_t, double, std::string, std::vector<std::string>>;
using Settings = std::map<std::string, Setting>;

Options MakeOptions(const Settings& settings);

// `base`, with `changes` laid over it.
Settings With(const Settings& base, Settings changes);

}  // namespace glyd::cli
