// A request's failure, as OpenAI's API reports one. It is thrown.
#pragma once

#include <string>

namespace glyd::server {

struct ApiError {
  // {"error": {"message": ..., "type": ..., "param": ..., "code": ...}}
  std::string ToJson() const;

  int status = 500;
  std::string message;
  std::string param;  // the field at fault, if it is known
  std::string code;
};

// A 400 whose message is the field's name followed by `problem`.
ApiError BadField(const std::string& field, const std::string& problem, const char* code = "");

// A 429, for one of the server's limits on all requests together.
ApiError TooBusy(const std::string& reason);

}  // namespace glyd::server
