// What a chat template does, found by rendering sample conversations with it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/text/jinja/template.h"
#include "core/text/replies/form.h"

namespace glyd {

// "bos_token" and the like, with their text.
using SpecialTokens = std::map<std::string, std::string>;

struct TemplateHabits {
  // What it takes.
  bool shows_messages = false;  // if not, the samples say nothing about it
  bool needs_parts = false;     // it shows text only from a list of parts
  std::string between_parts;    // the white space that it puts between two parts of text
  bool shows_thinking_parts = false;
  bool shows_system = false;   // as the first message
  bool has_developer = false;  // as a role of its own
  bool shows_tools = false;
  bool needs_bare_tools = false;      // without OpenAI's {"type": "function", "function": ...}
  bool takes_text_arguments = false;  // a call's, as a string that it shows as it is
  bool needs_text_arguments = false;
  bool needs_short_ids = false;
  bool one_call_a_turn = false;

  // What the model writes.
  ReplyForm form;
  std::string before_answer;  // in its turn, with thinking
  std::string after_answer;   // up to the user's next words
};

inline constexpr jinja::Limits kSampleLimits = {
    .steps = 1'000'000, .memory_bytes = 32 << 20, .output_bytes = 4 << 20};

// `limits` are for each sample.
TemplateHabits ProbeTemplate(const jinja::Template& chat_template, std::string_view source,
                             const SpecialTokens& special_tokens,
                             const jinja::Limits& limits = kSampleLimits);

}  // namespace glyd
