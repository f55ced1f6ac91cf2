// Flags that set the library's options. The library judges their values, so no range is kept here.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <optional>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/numbers.h"
#include "tools/client/console.h"
#include "tools/client/handles.h"
#include "tools/client/sizes.h"

namespace glyd::cli {

// "--top-p" sets "top_p".
inline std::string KeyOf(const std::string& flag) {
  std::string key = flag.substr(2);
  std::replace(key.begin(), key.end(), '-', '_');
  return key;
}

// T is one of Setting's types. A list's flag is given once for each entry.
template <class T>
CLI::Option* AddSetting(CLI::App& app, Settings& settings, const std::string& flag,
                        const char* value_name, const char* help) {
  constexpr bool kList = std::is_same_v<T, std::vector<std::string>>;
  const auto store = [&settings, flag](const CLI::results_t& words) {
    T value{};
    if constexpr (kList) {
      value = words;
    } else if constexpr (std::is_same_v<T, int64_t>) {
      if (!absl::SimpleAtoi(words[0], &value)) return false;
    } else if constexpr (std::is_same_v<T, double>) {
      if (!absl::SimpleAtod(words[0], &value)) return false;
    } else {
      value = words[0];
    }
    try {
      MakeOptions({{KeyOf(flag), value}});
    } catch (const Failure& failure) {
      throw CLI::ValidationError(flag, failure.what());
    }
    settings[KeyOf(flag)] = value;
    return true;
  };
  return app.add_option(flag, CLI::callback_t(store), help)
      ->type_name(value_name)
      ->multi_option_policy(kList ? CLI::MultiOptionPolicy::TakeAll
                                  : CLI::MultiOptionPolicy::TakeLast);
}

// A flag that takes no value.
inline CLI::Option* AddSwitch(CLI::App& app, Settings& settings, const char* flag, const char* key,
                              int64_t value, const char* help) {
  return app.add_flag_callback(
      flag, [&settings, key, value] { settings[key] = value; }, help);
}

inline std::string SizeToBytes(const std::string& size) {
  if (const std::optional<int64_t> bytes = ParseSize(size)) return std::to_string(*bytes);
  throw CLI::ValidationError("\"" + size + "\" is not a size such as 10.7GiB, 12GB or 4096");
}

// The exit status, if the call was wrong or asked only for help.
inline std::optional<int> Parse(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::Success& request) {
    std::ostringstream help;
    app.exit(request, help);
    Print(help.str());
    return 0;
  } catch (const CLI::ParseError& error) {
    Note(std::string("glyd: ") + error.what() + "\nRun with --help for the commands and flags.");
    return kExitWrongCall;
  }
}

}  // namespace glyd::cli
