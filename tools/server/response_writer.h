// Replies in OpenAI's JSON, whole or as server-sent events.
#pragma once

#include <string>
#include <vector>

#include "core/files/json_writer.h"
#include "tools/server/delta.h"
#include "tools/server/order.h"

namespace glyd::server {

class ResponseWriter {
 public:
  // Gives the response a new id.
  ResponseWriter(const Presentation& presentation, const std::string& model);

  std::string Whole(const std::vector<Delta>& choices, const Usage& usage) const;

  // These give events, or nothing where there is nothing to say.
  std::string Opening(size_t choices) const;
  std::string Event(size_t choice, const Delta& delta) const;
  std::string Closing(const Usage& usage) const;

 private:
  bool is_chat() const { return presentation_.endpoint == Endpoint::kChat; }
  JsonObject ChoiceOf(size_t index, const Delta& delta, const JsonObject& message) const;
  std::string EventOf(const JsonObject& choice) const;

  Presentation presentation_;
  JsonObject head_;  // the members that every object of the response begins with
};

std::string AsEvent(const std::string& data);

}  // namespace glyd::server
