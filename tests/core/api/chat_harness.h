// For tests of a chat's parts: the tiny model under other templates, and replies sorted by kind.
#pragma once

#include <array>
#include <string>

#include "tests/core/api/harness.h"

namespace glyd {

// Each spells what marks its form. With "open", the first one opens the thinking block itself.
inline constexpr char kThinkerTemplate[] =
    "{# <think></think><tool_call></tool_call> #}{{ messages | tojson }}"
    "{{ '<think>\\n' if open }}{{ '<think></think>' if enable_thinking is false }}";
inline constexpr char kListTemplate[] = "{# [TOOL_CALLS] #}{{ messages | tojson }}";
inline constexpr char kBareTemplate[] = "{# <|start_header_id|>ipython #}{{ messages | tojson }}";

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
    parts.finish = glyd_stream_finish(stream);
  }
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

  const ScratchFolder scratch_;
};

}  // namespace glyd
