// Facts as JSON, and the little JSON that the programs read.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/files/json_writer.h"
#include "tools/client/handles.h"

namespace glyd::cli {

JsonObject ToJson(const Facts& facts);

// Why `text` is not JSON; empty if it is.
std::string JsonFault(const std::string& text);

// The members or the items of a valid JSON object or list, spelt as they are there: parsing them
// would round long numbers.
std::vector<std::string_view> JsonParts(std::string_view json);

// The calls in an assistant's message.
struct ToolCalls {
  // By id, as they streamed: parsing them would round long numbers.
  using Arguments = std::map<std::string, std::string>;

  ToolCalls(const std::string& message, const Arguments& arguments);

  struct Valid {
    std::string id;
    std::string name;
    std::string json;  // the name and the arguments
  };
  struct Invalid {
    std::string text;
    std::string reason;
  };
  std::vector<Valid> valid;
  std::vector<Invalid> invalid;
};

}  // namespace glyd::cli
