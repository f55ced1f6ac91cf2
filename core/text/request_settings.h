// The keys of a chat request that OpenAI's clients send to steer the reply, as Glyd's options.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "kernels/base/status.h"

namespace glyd {
namespace jinja {
class Template;
class Value;
}  // namespace jinja

// Their types have been checked, and their ranges have not.
struct RequestSettings {
  struct Setting {
    const char* key;     // in the request
    const char* option;  // of glyd.h
    std::variant<int64_t, double, std::string, std::vector<std::string>> value;
  };

  std::vector<Setting> options;
  std::vector<std::pair<int32_t, double>> bias;
  std::optional<bool> parallel_calls;
};

// Refuses a key that asks for what Glyd does not do, unless the template has such a variable.
absl::StatusOr<RequestSettings> ReadSettings(const jinja::Value& request,
                                             const jinja::Template& chat_template);

}  // namespace glyd
