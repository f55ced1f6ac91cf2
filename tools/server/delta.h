// A stretch of one reply: what one piece adds, or all of it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace glyd::server {

struct Delta {
  struct Call {
    int index = 0;
    std::string id;  // this and the name are empty if the call began in an earlier delta
    std::string name;
    std::string arguments;
  };
  struct Candidate {
    std::string bytes;
    float log_probability = 0;
  };
  struct Token {
    Candidate chosen;
    std::vector<Candidate> likeliest;
    int64_t offset = 0;  // the characters before it, from the start of a prompt that is text
  };

  bool empty() const {
    return content.empty() && reasoning.empty() && calls.empty() && tokens.empty();
  }

  void Append(Delta next) {
    content += next.content;
    reasoning += next.reasoning;
    for (Call& call : next.calls) {
      if (call.id.empty()) {
        calls.back().arguments += call.arguments;
      } else {
        calls.push_back(std::move(call));
      }
    }
    for (Token& token : next.tokens) tokens.push_back(std::move(token));
    finish_reason = next.finish_reason;
  }

  std::string content;
  std::string reasoning;
  std::vector<Call> calls;
  std::vector<Token> tokens;            // only if log-probabilities were asked for
  const char* finish_reason = nullptr;  // in OpenAI's words
};

struct Usage {
  int64_t prompt_tokens = 0;
  int64_t cached_tokens = 0;
  int64_t completion_tokens = 0;
  int64_t reasoning_tokens = 0;
  int64_t dropped_turns = 0;
};

}  // namespace glyd::server
