// The JSON on either side of a reply: the tools that a request offers, and the assistant's message.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/replies/splitter.h"
#include "kernels/support/status.h"

namespace glyd {

inline constexpr std::string_view kAutoToolChoice = "auto";

struct Tool {
  std::string name;
  std::string parameters;  // a JSON Schema; empty where it allows no object
};

// The named entries of a chat request's "tools".
absl::StatusOr<std::vector<Tool>> ReadTools(std::string_view request);

std::string QuoteJson(std::string_view text);

// Gathers a reply's segments.
class MessageBuilder {
 public:
  MessageBuilder() = default;
  // The calls' ids are made from `id_seed`, their text and their order. With no `tools`, a call may
  // name any.
  MessageBuilder(const ReplyForm& form, const std::vector<Tool>& tools, uint64_t id_seed);

  void Add(const Segment& segment);

  std::string ToJson() const;

 private:
  ReplyForm form_;
  std::vector<std::string> tool_names_;
  uint64_t id_seed_ = 0;

  std::string answer_;
  std::string thinking_;
  std::vector<std::string> calls_;  // each may be a list of them
};

}  // namespace glyd
