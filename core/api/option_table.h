// Every option's key, type and range, and where its value goes. The rows are in options.toml.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>

#include "absl/types/span.h"
#include "core/api/handles.h"

namespace glyd {

struct IntOption {
  int64_t least;
  int64_t most;
  void (*set)(glyd_options&, int64_t);
};

struct FloatOption {
  double least;
  double most;
  void (*set)(glyd_options&, float);
};

struct TextOption {
  absl::Status (*set)(glyd_options&, std::string_view);
};

struct ListOption {
  std::vector<std::string>& (*list)(glyd_options&);
};

struct Option {
  enum Sort { kLoad, kCall };

  const char* key;
  Sort sort;
  std::variant<IntOption, FloatOption, TextOption, ListOption> kind;

  // As glyd.h spells it.
  const char* type() const { return std::array{"int", "float", "text", "list"}[kind.index()]; }
};

absl::Span<const Option> AllOptions();

// `options`, and what a chat's request sets of those that the caller has not.
absl::StatusOr<CallOptions> WithSettings(const CallOptions& options,
                                         const RequestSettings& settings);

}  // namespace glyd
