#include "tools/server/api_error.h"

#include "core/files/json_writer.h"

namespace glyd::server {

std::string ApiError::ToJson() const {
  const auto or_null = [](const std::string& text) {
    return text.empty() ? "null" : QuoteJson(text);
  };
  const char* type = status >= 500   ? "server_error"
                     : status == 429 ? "rate_limit_error"
                                     : "invalid_request_error";
  JsonObject error;
  error.Text("message", message).Text("type", type);
  error.Add("param", or_null(param)).Add("code", or_null(code));
  return JsonObject().Object("error", error).str();
}

ApiError BadField(const std::string& field, const std::string& problem, const char* code) {
  return {400, "\"" + field + "\" " + problem, field, code};
}

ApiError TooBusy(const std::string& reason) {
  return {429, "the server is busy: " + reason + "; try again soon", "", "rate_limit_exceeded"};
}

}  // namespace glyd::server
