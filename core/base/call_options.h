// What a caller may choose for one call. core/api checks each choice's range.
#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/cancellation.h"

namespace glyd {

struct TextOptions {
  // BEGIN generated text options, from core/api/options.toml
  bool add_special = true;
  bool parse_special = true;
  bool trust_messages = false;
  bool skip_special = true;
  // END generated
};

inline constexpr size_t kMaxOptions = 128;

struct CallOptions {
  TextOptions text;

  // BEGIN generated reply options, from core/api/options.toml
  std::optional<int64_t> max_tokens;
  std::vector<std::string> stops;
  bool ignore_end = false;
  std::optional<float> temperature;
  std::optional<int64_t> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;
  float presence_penalty = 0;
  float frequency_penalty = 0;
  std::optional<int64_t> seed;
  int alternatives = 0;
  bool reuse = true;
  std::string cache_scope;
  std::string schema;
  std::string tool_choice = "auto";
  std::optional<int64_t> max_thinking_tokens;
  bool raw_text = false;
  bool drop_turns = false;
  // END generated

  // BEGIN generated save options, from core/api/options.toml
  bool save_cache = true;
  // END generated

  // BEGIN generated embedding options, from core/api/options.toml
  enum class Pooling {
    kMean,
    kLast,
    kFirst,
  };
  std::optional<Pooling> pooling;
  std::optional<std::string> prompt_name;
  bool truncate = false;
  int dimensions = 0;
  std::optional<bool> normalize;
  // END generated

  std::map<int32_t, float> bias;
  std::shared_ptr<Cancellation> cancellation;
  std::function<void()> wake;

  // Which the caller has set, by their places in the table of options.
  std::bitset<kMaxOptions> given = {};
};

}  // namespace glyd
