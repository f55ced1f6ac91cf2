#include "tools/server/access.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/files/json_field.h"
#include "core/files/os_paths.h"
#include "tools/client/handles.h"
#include "tools/server/api_error.h"
#include "tools/server/os.h"

namespace glyd::server {
namespace {

constexpr int64_t kMaxKeyFileBytes = 1 << 20;

// A message never quotes a key.
void AddKeys(const std::string& text, const std::string& source, std::vector<std::string>& keys) {
  // cpp-httplib decodes %XX in a header, so a key with a % would not arrive as it was sent.
  const auto is_allowed = [](char c) { return absl::ascii_isgraph(c) && c != '%'; };
  const size_t before = keys.size();
  int line_number = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    ++line_number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line[0] == '#') continue;
    if (!std::ranges::all_of(line, is_allowed)) {
      throw cli::Failure(GLYD_ERROR_ARGUMENT,
                         absl::StrCat(source, ", line ", line_number,
                                      ": a key must be printable ASCII, with no space and no %"));
    }
    keys.emplace_back(line);
  }
  if (keys.size() == before) throw cli::Failure(GLYD_ERROR_ARGUMENT, source + " holds no key");
}

// Its time does not depend on how much of the key was guessed.
bool IsSameKey(const std::string& given, const std::string& key) {
  volatile size_t difference = given.size() ^ key.size();
  for (size_t i = 0; i < given.size(); ++i) {
    difference = difference | static_cast<unsigned char>(given[i] ^ key[i % key.size()]);
  }
  return difference == 0;
}

bool IsListed(const std::vector<std::string>& list, const std::string& word) {
  return std::ranges::any_of(list, [&](const std::string& entry) {
    return entry == "*" || absl::EqualsIgnoreCase(entry, word);
  });
}

std::string WithoutPort(const std::string& authority) {
  if (authority.starts_with('[')) return authority.substr(1, authority.find(']') - 1);
  return authority.substr(0, authority.find(':'));
}

}  // namespace

std::vector<std::string> ReadApiKeys(const std::optional<std::string>& file) {
  std::vector<std::string> keys;
  if (const auto text = EnvironmentVariable(kKeyVariable)) AddKeys(*text, kKeyVariable, keys);
  if (file) {
    const absl::StatusOr<std::string> text = ReadTextFile(*file, kMaxKeyFileBytes);
    if (!text.ok()) throw cli::Failure(GLYD_ERROR_FILE, std::string(text.status().message()));
    AddKeys(*text, *file, keys);
  }
  return keys;
}

void Access::CheckHost(const Exchange& exchange) const {
  // Browsers always send one, and some health checks do not.
  if (exchange.Header("Host").empty()) return;
  const std::string host = WithoutPort(exchange.Header("Host"));
  const HostKind kind = KindOfHost(host);
  // Behind a container's or a router's address, the server cannot know all of its own.
  if (kind == HostKind::kLoopbackAddress || (kind == HostKind::kOtherAddress && !on_loopback) ||
      absl::EqualsIgnoreCase(host, "localhost") || IsListed(hosts, host)) {
    return;
  }
  throw ApiError{403, "the Host \"" + Printable(host) + "\" is not allowed; see --allow-host", "",
                 "host_not_allowed"};
}

void Access::CheckOrigin(Exchange& exchange) const {
  const std::string origin = exchange.Header("Origin");
  if (!origins.empty()) exchange.SetHeader("Vary", "Origin");
  if (origin.empty()) return;
  if (!IsListed(origins, origin)) {
    throw ApiError{403,
                   "pages from \"" + Printable(origin) + "\" are not allowed; see --allow-origin",
                   "", "origin_not_allowed"};
  }
  exchange.SetHeader("Access-Control-Allow-Origin", IsListed(origins, "*") ? "*" : origin);
}

std::string Access::Authenticate(Exchange& exchange) const {
  if (keys.empty()) return "everyone";
  constexpr char kScheme[] = "Bearer ";
  const std::string header = exchange.Header("Authorization");
  if (absl::StartsWithIgnoreCase(header, kScheme)) {
    const std::string given = header.substr(sizeof kScheme - 1);
    for (size_t i = 0; i < keys.size(); ++i) {
      if (IsSameKey(given, keys[i])) return "key " + std::to_string(i);
    }
  }
  exchange.SetHeader("WWW-Authenticate", "Bearer");
  throw ApiError{401, "the API key is missing or wrong; send it as Authorization: Bearer KEY", "",
                 "invalid_api_key"};
}

}  // namespace glyd::server
