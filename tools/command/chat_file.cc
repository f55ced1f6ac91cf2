#include "tools/command/chat_file.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/files/json_field.h"
#include "core/files/os.h"
#include "core/files/os_paths.h"
#include "tools/client/handles.h"
#include "tools/command/input.h"
#include "tools/command/output.h"

namespace glyd::cli {
namespace {

constexpr char kVersionKey[] = "glyd_chat";
constexpr int kVersion = 1;

void CheckVersion(const std::string& path, const std::string& line) {
  const absl::StatusOr<JsonField> header = JsonField::Parse(line, path);
  const int64_t version = header.ok() ? (*header)[kVersionKey].Integer(0, 0) : 0;
  if (version == 0) {
    RefuseFile(path, absl::StrCat("not a saved chat, whose first line is {\"", kVersionKey,
                                  "\":", kVersion, "}"));
  }
  if (version > kVersion) {
    RefuseFile(path, absl::StrCat("a chat of version ", version, ", which needs a later Glyd"));
  }
}

JsonObject ReadMessage(const std::string& place, const std::string& line) {
  const absl::StatusOr<JsonField> message = JsonField::Parse(line, place);
  if (!message.ok()) throw Failure(GLYD_ERROR_DAMAGED, std::string(message.status().message()));
  if (!line.starts_with('{') || !(*message)["role"].is_string()) {
    RefuseFile(place, "not a message with a role");
  }
  return JsonObject::FromText(line);
}

}  // namespace

void SaveChat(const std::string& path, const std::vector<JsonObject>& messages) {
  if (KindOf(path) == FileKind::kFile && FileStamp::Of(path).value_or(FileStamp()).size > 0) {
    try {
      LoadChat(path);
    } catch (const Failure& failure) {
      throw Failure(GLYD_ERROR_FILE, absl::StrCat(failure.what(), "; so it is not replaced"));
    }
  }
  std::string text = JsonObject().Int(kVersionKey, kVersion).str() + "\n";
  for (const JsonObject& message : messages) text += message.str() + "\n";
  WritePrivateFile(path, text);
}

std::vector<JsonObject> LoadChat(const std::string& path) {
  const std::string text = ReadProse(path);
  std::vector<JsonObject> messages;
  bool has_version = false;
  int number = 0;
  for (const absl::string_view whole : absl::StrSplit(text, '\n')) {
    const std::string line(absl::StripAsciiWhitespace(whole));
    ++number;
    if (line.empty()) continue;
    if (has_version) {
      messages.push_back(ReadMessage(absl::StrCat(path, ", line ", number), line));
    } else {
      CheckVersion(path, line);
    }
    has_version = true;
  }
  if (!has_version) CheckVersion(path, "");
  return messages;
}

}  // namespace glyd::cli
