// Who may use the server: API keys, the origins of web pages, and the names in a Host header.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/server/exchange.h"

namespace glyd::server {

inline constexpr char kKeyVariable[] = "GLYD_API_KEY";

// Those in that environment variable and in the file. Either is a cli::Failure if it has no key,
// since the server would otherwise be open by mistake.
std::vector<std::string> ReadApiKeys(const std::optional<std::string>& file);

// The checks throw an ApiError.
struct Access {
  // A web page reaches a private server by having its own name resolve to that server's address.
  // The browser then calls it the same origin, but sends the page's name as Host.
  void CheckHost(const Exchange& exchange) const;

  // Also adds the header that lets an allowed page read the response.
  void CheckOrigin(Exchange& exchange) const;

  // Gives the cache scope of the request's key.
  std::string Authenticate(Exchange& exchange) const;

  std::vector<std::string> keys;
  std::vector<std::string> origins;
  std::vector<std::string> hosts;  // besides localhost and addresses
  bool on_loopback = true;
};

}  // namespace glyd::server
