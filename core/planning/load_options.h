// What a caller may choose when loading a model. core/api checks each choice's range.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/base/cancellation.h"
#include "core/base/log.h"
#include "core/planning/device_choice.h"
#include "graphs/executor.h"

namespace glyd {

// The values of `draft` that name no model.
inline constexpr char kNoDraft[] = "none";
inline constexpr char kLookupDraft[] = "lookup";

struct LoadOptions {
  DeviceRequest device;
  // Where these are unset, and where the executor's context is 0, PlanLoad() chooses.
  std::optional<Layout> layout;
  std::optional<bool> host_embedding;
  ExecutorOptions executor;

  // BEGIN generated load options, from core/api/options.toml
  bool offload = false;
  int chunk = 0;
  int kept_tokens = 16384;
  bool round_to_bf16 = false;
  std::string draft;
  bool measure_speed = false;
  // END generated

  // BEGIN generated packing options, from core/api/options.toml
  bool overwrite = false;
  // END generated

  std::shared_ptr<Cancellation> cancellation;
  Log::Listener log;

  // If set, the engine gets what this makes of the executor: a way to watch it, or to make it fail.
  std::function<std::unique_ptr<Executor>(std::unique_ptr<Executor>)> wrap_executor;
};

}  // namespace glyd
