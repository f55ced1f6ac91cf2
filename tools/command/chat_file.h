// A conversation in a file: a line that gives the format's version, and a line for each message.
#pragma once

#include <string>
#include <vector>

#include "core/files/json_writer.h"

namespace glyd::cli {

// Only its owner can read the file. It replaces an earlier saved chat, and nothing else.
void SaveChat(const std::string& path, const std::vector<JsonObject>& messages);

// Each message is an object with a role, spelt as in the file.
std::vector<JsonObject> LoadChat(const std::string& path);

}  // namespace glyd::cli
