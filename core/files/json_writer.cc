#include "core/files/json_writer.h"

#include <nlohmann/json.hpp>

#include "core/base/utf8.h"

namespace glyd {

std::string EscapeJson(std::string_view text, JsonSpelling spelling) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  const std::string_view shortened = spelling.short_escapes ? "\"\\\n\r\t" : "";
  std::string escaped;
  for (const char byte : text) {
    if (static_cast<unsigned char>(byte) >= ' ' && byte != '"' && byte != '\\') {
      escaped += byte;
    } else if (const size_t at = shortened.find(byte); at != shortened.npos) {
      escaped += {'\\', "\"\\nrt"[at]};
    } else {
      escaped += {'\\', 'u', '0', '0', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return escaped;
}

std::string QuoteJson(std::string_view text, JsonSpelling spelling) {
  std::string escaped = EscapeJson(text, spelling);
  std::string quoted = "\"";
  MoveAsUtf8(escaped, /*last=*/true, quoted);
  return quoted + '"';
}

JsonObject JsonObject::FromText(std::string_view object) {
  JsonObject made;
  made.members_ = object.substr(1, object.size() - 2);
  return made;
}

JsonObject& JsonObject::Float(std::string_view key, double value) {
  return Add(key, nlohmann::ordered_json(value).dump());
}

JsonObject& JsonObject::Objects(std::string_view key, const std::vector<JsonObject>& values) {
  const auto append = [](std::string* out, const JsonObject& value) { *out += value.str(); };
  return Add(key, "[" + absl::StrJoin(values, ",", append) + "]");
}

JsonObject& JsonObject::Add(std::string_view key, std::string_view json) {
  if (!members_.empty()) members_ += spelling_.spaces ? ", " : ",";
  members_.append(QuoteJson(key, spelling_)).append(spelling_.spaces ? ": " : ":").append(json);
  return *this;
}

}  // namespace glyd
