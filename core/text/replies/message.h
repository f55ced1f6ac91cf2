// The assistant's message, gathered from a reply's segments.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/replies/segmenter.h"

namespace glyd {

struct CallIdentity {
  int index = -1;  // among the reply's calls that have a name; -1 until this one has
  std::string id = "";
  std::string name = "";
};

// Nine letters and digits, which Mistral's templates insist on.
std::string CallId(uint64_t seed, std::string_view text);

class MessageBuilder {
 public:
  MessageBuilder() = default;
  // The calls' ids are made from `id_seed`, their names and their order.
  MessageBuilder(const ReplyForm& form, uint64_t id_seed)
      : end_of_thinking_(form.thinking.close.text), id_seed_(id_seed) {}

  // Gives the call that the segment is part of.
  CallIdentity Add(const Segment& segment);

  std::string ToJson() const;

 private:
  struct Call {
    CallIdentity identity;
    std::string text;
    std::string arguments;
    std::string_view fault;
  };

  std::string_view end_of_thinking_;
  uint64_t id_seed_ = 0;

  std::string answer_;
  std::string thinking_;
  std::vector<Call> calls_;
  int named_calls_ = 0;
};

}  // namespace glyd
