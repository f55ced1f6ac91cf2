// Flags that set the library's options. The library judges their values, so no range is kept here.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "tools/client/console.h"
#include "tools/client/handles.h"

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

// From a count of bytes, or a number with a unit: 12GB, 10.7GiB, 512 mib.
inline std::string SizeToBytes(const std::string& size) {
  constexpr std::pair<const char*, double> kUnits[] = {
      {"B", 1},        {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},    {"TB", 1e12},
      {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}};
  if (int64_t bytes = 0; absl::SimpleAtoi(size, &bytes)) return std::to_string(bytes);
  const size_t digits = std::min(size.find_first_not_of("0123456789. "), size.size());
  double number = 0;
  const bool has_number = absl::SimpleAtod(size.substr(0, digits), &number);
  for (const auto& [unit, factor] : kUnits) {
    if (!has_number || !absl::EqualsIgnoreCase(size.substr(digits), unit)) continue;
    // Less than a byte must not become 0, which may mean no limit.
    const double bytes = number * factor;
    if (number == 0 || (bytes >= 1 && bytes < 0x1p63)) return std::to_string(std::llround(bytes));
  }
  throw CLI::ValidationError("\"" + size + "\" is not a size such as 10.7GiB, 12GB or 4096");
}

// CLI11's own message lists the words backwards.
inline std::string DescribeExtras(const CLI::App& app) {
  std::vector<std::string> words = app.remaining(/*recurse=*/true);
  std::erase(words, "--");
  const std::string message = "not expected: " + absl::StrJoin(words, " ");
  const auto is_flag = [](const std::string& word) { return word.starts_with('-'); };
  if (app.get_subcommands().empty() || std::any_of(words.begin(), words.end(), is_flag))
    return message;
  return message + "\nPut quotes around a prompt or a name that has spaces: \"like this\".";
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
  } catch (const CLI::ExtrasError&) {
    Note("glyd: " + DescribeExtras(app) + "\nRun with --help for the commands and flags.");
    return kExitWrongCall;
  } catch (const CLI::ParseError& error) {
    Note(std::string("glyd: ") + error.what() + "\nRun with --help for the commands and flags.");
    return kExitWrongCall;
  }
}

}  // namespace glyd::cli
