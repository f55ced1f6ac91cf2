// glyd.h for C++17: handles that free themselves, and errors as exceptions. It adds nothing to the
// library, so you still call the functions of glyd.h, and that header's rules still hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "glyd.h"

namespace glyd::cpp {

class Failure : public std::runtime_error {
 public:
  Failure(int32_t code, const std::string& message) : std::runtime_error(message), code_(code) {}
  explicit Failure(const std::shared_ptr<glyd_error>& error)
      : std::runtime_error(glyd_error_message(error.get())),
        code_(glyd_error_code(error.get())),
        error_(error) {}

  // A GLYD_ERROR_ constant.
  int32_t code() const { return code_; }
  // As glyd_error_facts. Null if the failure did not come from the library.
  const glyd_facts* facts() const { return glyd_error_facts(error_.get()); }

 private:
  int32_t code_;
  std::shared_ptr<glyd_error> error_;
};

// Takes what a function has returned, and throws it as a Failure unless it is null.
inline void Check(glyd_error* error) {
  if (error != nullptr) throw Failure(std::shared_ptr<glyd_error>(error, glyd_error_free));
}

template <auto kFree>
struct Freer {
  template <class T>
  void operator()(T* handle) const {
    kFree(handle);
  }
};
using Model = std::unique_ptr<glyd_model, Freer<glyd_model_free>>;
using Sequence = std::unique_ptr<glyd_sequence, Freer<glyd_sequence_free>>;
using Stream = std::unique_ptr<glyd_stream, Freer<glyd_stream_free>>;
using Options = std::unique_ptr<glyd_options, Freer<glyd_options_free>>;
using Cancel = std::unique_ptr<glyd_cancel, Freer<glyd_cancel_free>>;
using Facts = std::unique_ptr<glyd_facts, Freer<glyd_facts_free>>;
using Tokens = std::vector<int32_t>;

// Calls a function whose last argument receives a handle.
template <class Handle, class Function, class... Arguments>
Handle Make(Function function, Arguments... arguments) {
  typename Handle::pointer made = nullptr;
  Check(function(arguments..., &made));
  return Handle(made);
}

// Calls a function that ends in (out, capacity, count). If `room` is enough, it is called once.
template <class Container, class Function, class... Arguments>
Container Fill(size_t room, Function function, Arguments... arguments) {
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

// As glyd_stream_next. The stream owns the piece.
inline const glyd_piece* NextPiece(const Stream& stream, int64_t timeout_ms = GLYD_FOREVER) {
  const glyd_piece* piece = nullptr;
  Check(glyd_stream_next(stream.get(), timeout_ms, &piece));
  return piece;
}

inline std::string PieceText(const glyd_piece* piece) {
  size_t length = 0;
  const char* text = glyd_piece_text(piece, &length);
  return {text, length};
}

inline int64_t IntFact(const Facts& facts, const char* key) {
  int64_t value = 0;
  Check(glyd_facts_int(facts.get(), key, &value));
  return value;
}

inline double FloatFact(const Facts& facts, const char* key) {
  double value = 0;
  Check(glyd_facts_float(facts.get(), key, &value));
  return value;
}

inline std::string TextFact(const Facts& facts, const char* key) {
  const char* value = nullptr;
  Check(glyd_facts_text(facts.get(), key, &value));
  return value;
}

struct TextEmbedding {
  std::vector<float> vector;
  size_t token_count = 0;
};

// As glyd_embed: an embedding for each text, in their order.
inline std::vector<TextEmbedding> Embed(const Model& model, const std::vector<std::string>& texts,
                                        const glyd_options* options = nullptr) {
  std::vector<const char*> starts;
  std::vector<size_t> lengths, token_counts(texts.size());
  for (const std::string& text : texts) {
    starts.push_back(text.data());
    lengths.push_back(text.size());
  }
  const auto values =
      Fill<std::vector<float>>(0, glyd_embed, model.get(), starts.data(), lengths.data(),
                               texts.size(), token_counts.data(), options);
  std::vector<TextEmbedding> embeddings;
  for (size_t i = 0; i < texts.size(); ++i) {
    const size_t size = values.size() / texts.size();
    const float* row = values.data() + i * size;
    embeddings.push_back({std::vector<float>(row, row + size), token_counts[i]});
  }
  return embeddings;
}

// Options by key, in a form that can be copied and changed. The types are glyd.h's int, float, text
// and list.
using Setting = std::variant<int64_t, double, std::string, std::vector<std::string>>;
using Settings = std::map<std::string, Setting>;

inline Options MakeOptions(const Settings& settings) {
  auto options = Make<Options>(glyd_options_new);
  for (const auto& [key, setting] : settings) {
    if (const auto* whole = std::get_if<int64_t>(&setting)) {
      Check(glyd_options_set_int(options.get(), key.c_str(), *whole));
    } else if (const auto* real = std::get_if<double>(&setting)) {
      Check(glyd_options_set_float(options.get(), key.c_str(), *real));
    } else if (const auto* text = std::get_if<std::string>(&setting)) {
      // The library would stop reading there, and two cache scopes, for one, would become the same.
      if (text->find('\0') != text->npos) throw Failure(GLYD_ERROR_ARGUMENT, key + " holds a NUL");
      Check(glyd_options_set_text(options.get(), key.c_str(), text->c_str()));
    } else {
      for (const std::string& entry : std::get<std::vector<std::string>>(setting)) {
        Check(glyd_options_add_text(options.get(), key.c_str(), entry.data(), entry.size()));
      }
    }
  }
  return options;
}

}  // namespace glyd::cpp
