// For tests of a chat's parts: the tiny model under other templates, and replies sorted by kind.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "tests/core/api/harness.h"
#include "tests/core/text/replies/stand_ins.h"

namespace glyd {

inline constexpr char kTools[] = R"("tools": [
  {"type": "function", "function": {"name": "weather", "parameters": {
    "type": "object", "properties": {"city": {"enum": ["Oslo", "Lima"]}}, "required": ["city"],
    "additionalProperties": false}}},
  {"type": "function", "function": {"name": "time"}}])";

// The padding row, which LoadWith can make a token.
inline constexpr int32_t kMarker = 258;

// A user's greeting, and then any further messages and variables.
inline std::string Asking(const std::string& variables = "", const std::string& messages = "") {
  return std::string(R"({"messages": [{"role": "user", "content": "Hi"})") +
         (messages.empty() ? "" : ",") + messages + "]" + (variables.empty() ? "" : ",") +
         variables + "}";
}

struct Parts {
  std::array<std::string, 3> text;  // by kind
  Tokens tokens;                    // of every piece
  std::vector<std::string> calls;   // as they streamed, in the form that the message has
  std::string message;
  int32_t finish = GLYD_FINISH_NONE;
};

inline Parts ChatInParts(glyd_sequence* sequence, const std::string& request,
                         const glyd_options* options) {
  Owned<glyd_stream> stream;
  Must(glyd_chat(sequence, request.c_str(), options, stream.out()));
  Parts parts;
  while (parts.finish == GLYD_FINISH_NONE) {
    const glyd_piece* piece = nullptr;
    Must(glyd_stream_next(stream, GLYD_FOREVER, &piece));
    size_t length = 0;
    const char* text = glyd_piece_text(piece, &length);
    parts.text.at(glyd_piece_kind(piece)).append(text, length);
    parts.tokens.push_back(glyd_piece_token(piece));
    const char *id = nullptr, *name = nullptr, *arguments = nullptr;
    const size_t number = glyd_piece_call(piece, &id, &name, &arguments);
    if (number > parts.calls.size()) {
      parts.calls.push_back(std::string(R"({"id":")") + id +
                            R"(","type":"function","function":{"name":")" + name +
                            R"(","arguments":)");
    }
    if (number > 0) parts.calls.at(number - 1) += arguments;
    parts.finish = glyd_stream_finish(stream);
  }
  for (std::string& call : parts.calls) call += "}}";
  parts.message = Fetch<std::string>(glyd_stream_message, stream);
  return parts;
}

class ChatTest : public ApiTest {
 protected:
  // `marker`, if any, becomes the special token kMarker.
  Owned<glyd_model> LoadWith(const std::string& source, const std::string& marker = "",
                             const Settings& settings = {}) {
    const std::filesystem::path folder = CopyChatModel(scratch_);
    scratch_.Write("model/chat_template.jinja", source);
    if (!marker.empty()) {
      scratch_.Write("model/tokenizer_config.json",
                     R"({"bos_token": "<|begin|>", "eos_token": "<|end|>", "added_tokens_decoder":
                         {"258": {"special": true, "content": ")" +
                         marker + "\"}}}");
    }
    return Load(settings, folder);
  }

  // The model is made to say `reply`, and end.
  Parts Say(glyd_sequence* sequence, const std::string& request, const Tokens& reply,
            const Settings& settings = {}) {
    spy_.Script(Join(reply, {kEnd}));
    return ChatInParts(sequence, request, Options(settings));
  }

  Outcome Refusal(glyd_model* model, const std::string& request, const Settings& settings = {}) {
    Owned<glyd_stream> stream;
    return Take(glyd_chat(NewSequence(model), request.c_str(), Options(settings), stream.out()));
  }

  const ScratchFolder scratch_;
};

}  // namespace glyd
