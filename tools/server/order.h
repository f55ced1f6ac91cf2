// What a request to /v1/chat/completions or /v1/completions asks for.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tools/client/handles.h"

namespace glyd::server {

enum class Endpoint { kChat, kCompletion };

// `n` times the number of prompts.
inline constexpr int64_t kMaxChoices = 128;

// How the replies are to be reported.
struct Presentation {
  Endpoint endpoint = Endpoint::kChat;
  bool stream = false;
  bool include_usage = false;
  bool log_probabilities = false;
};

struct Order {
  struct Chat {
    std::string request;  // for glyd_chat, with only the keys that a client may set
  };
  using Prompt = std::variant<Chat, std::string, cli::Tokens>;

  int64_t choices() const { return n * std::ssize(prompts); }

  std::optional<std::string> model;
  std::vector<Prompt> prompts;
  int64_t n = 1;  // replies to each prompt
  std::optional<int64_t> seed;
  cli::Settings settings;
  std::map<int32_t, double> biases;
  std::map<std::string, std::string> strict_schemas;  // by the field that holds each
  Presentation presentation;
};

// Throws an ApiError that names any field that is wrong, unknown or not supported. The library
// judges what is in a chat's request.
Order ReadOrder(Endpoint endpoint, const std::string& body);

}  // namespace glyd::server
