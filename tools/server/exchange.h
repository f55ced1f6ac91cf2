// One HTTP request and its response, as the code that answers it sees them.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tools/server/quota.h"

namespace glyd::server {

class Exchange {
 public:
  struct Body {
    std::string text;
    Quota::Share bytes;  // of those that all bodies may take
  };

  // False once the client has left, or has stopped reading.
  using Send = std::function<bool(std::string_view)>;

  virtual const std::string& method() const = 0;
  virtual const std::string& path() const = 0;
  virtual std::string Header(const char* name) const = 0;  // empty if it is absent

  // Whether the connection is past the server's limit, and so may be given only a quick answer.
  virtual bool crowded() const = 0;

  // For a POST. It throws an ApiError if the body is too large, too slow or badly framed.
  virtual Body ReadBody() = 0;

  virtual bool ClientLeft() const = 0;

  virtual void SetHeader(const char* name, const std::string& value) = 0;
  virtual void Respond(int status, const char* content_type, std::string body) = 0;

  // Server-sent events. `write` is called once the handler has returned and the headers are sent.
  virtual void RespondWithEvents(std::function<void(const Send&)> write) = 0;

 protected:
  ~Exchange() = default;
};

}  // namespace glyd::server
