// Options and cancellations.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/api/boundary.h"
#include "core/api/option_table.h"
#include "core/base/utf8.h"

namespace glyd {
namespace {

static_assert(static_cast<int>(LogLevel::kInfo) == GLYD_LOG_INFO &&
              static_cast<int>(LogLevel::kWarning) == GLYD_LOG_WARNING &&
              static_cast<int>(LogLevel::kError) == GLYD_LOG_ERROR);

constexpr double kMostBias = 10000;

const glyd_options& Defaults() {
  static const glyd_options& defaults = *new glyd_options;
  return defaults;
}

template <class T>
absl::Status CheckRange(T value, T least, T most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return errors::BadArgument(value, " is outside ", least, " to ", most);
}

// Null for an unknown key.
const Option* FindOption(std::string_view key) {
  const absl::Span<const Option> all = AllOptions();
  const auto* found = std::ranges::find(all, key, &Option::key);
  return found == all.end() ? nullptr : found;
}

size_t PlaceOf(const Option& option) { return &option - AllOptions().data(); }

// Has `set` change the option `key`, which is of the given Kind.
template <class Kind, class Setter>
glyd_error* Set(glyd_options* options, const char* key, Setter set) {
  return Answer([&]() -> absl::Status {
    GLYD_REQUIRE(options);
    GLYD_REQUIRE(key);
    const std::string name = absl::StrCat("the option \"", key, "\"");
    const Option* option = FindOption(key);
    if (option == nullptr) return errors::BadArgument(name + " is unknown");
    const Kind* kind = std::get_if<Kind>(&option->kind);
    if (kind == nullptr) return errors::BadArgument(name, " is of type ", option->type());
    GLYD_RETURN_IF_ERROR(WithContext(set(*kind), name));
    (option->sort == Option::kLoad ? options->load_key : options->call_key) = option->key;
    options->call.given.set(PlaceOf(*option));
    return absl::OkStatus();
  });
}

template <class Kind, class T>
absl::Status SetInRange(glyd_options& options, const Kind& option, T value) {
  GLYD_RETURN_IF_ERROR(CheckRange(value, option.least, option.most));
  option.set(options, value);
  return absl::OkStatus();
}

template <class Kind, class T>
glyd_error* SetNumber(glyd_options* options, const char* key, T value) {
  return Set<Kind>(options, key,
                   [&](const Kind& option) { return SetInRange(*options, option, value); });
}

absl::Status Apply(const RequestSettings::Setting& setting, const Option& option,
                   glyd_options& options) {
  if (const auto* value = std::get_if<int64_t>(&setting.value)) {
    return SetInRange(options, std::get<IntOption>(option.kind), *value);
  }
  if (const auto* value = std::get_if<double>(&setting.value)) {
    return SetInRange(options, std::get<FloatOption>(option.kind), *value);
  }
  if (const auto* value = std::get_if<std::string>(&setting.value)) {
    return std::get<TextOption>(option.kind).set(options, *value);
  }
  std::get<ListOption>(option.kind).list(options) =
      std::get<std::vector<std::string>>(setting.value);
  return absl::OkStatus();
}

absl::Status CheckBias(int32_t token, double bias) {
  GLYD_RETURN_IF_ERROR(WithContext(CheckRange(token, 0, kMaxVocabulary - 1), "a bias's token"));
  if (bias == -HUGE_VAL) return absl::OkStatus();
  return WithContext(CheckRange(bias, -kMostBias, kMostBias), "a bias");
}

glyd_error* Change(glyd_options* options, absl::FunctionRef<void()> change) {
  return Answer([&] {
    GLYD_REQUIRE(options);
    change();
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<const LoadOptions*> LoadOptionsOf(const glyd_options* options) {
  if (options == nullptr) return &Defaults().load;
  if (options->call_key == nullptr) return &options->load;
  return errors::BadArgument("\"", options->call_key, "\" is an option of a call, not of loading");
}

absl::StatusOr<const CallOptions*> CallOptionsOf(const glyd_options* options) {
  if (options == nullptr) return &Defaults().call;
  if (options->load_key == nullptr) return &options->call;
  return errors::BadArgument("\"", options->load_key,
                             "\" is an option of loading, not of this call");
}

absl::StatusOr<CallOptions> WithSettings(const CallOptions& options,
                                         const RequestSettings& settings) {
  glyd_options merged;
  merged.call = options;
  for (const RequestSettings::Setting& setting : settings.options) {
    const Option& option = *FindOption(setting.option);
    if (options.given[PlaceOf(option)]) continue;
    GLYD_RETURN_IF_ERROR(WithContext(Apply(setting, option, merged),
                                     absl::StrCat("chat request: \"", setting.key, "\"")));
  }
  for (const auto& [token, bias] : settings.bias) {
    GLYD_RETURN_IF_ERROR(WithContext(CheckBias(token, bias), "chat request: \"logit_bias\""));
    merged.call.bias.emplace(token, static_cast<float>(bias));
  }
  return std::move(merged.call);
}

extern "C" {

GLYD_API glyd_error* glyd_options_new(glyd_options** options) {
  return AnswerWith(options, [](glyd_options&) { return absl::OkStatus(); });
}

GLYD_API void glyd_options_free(glyd_options* options) { delete options; }

GLYD_API glyd_error* glyd_options_set_int(glyd_options* options, const char* key, int64_t value) {
  return SetNumber<IntOption>(options, key, value);
}

GLYD_API glyd_error* glyd_options_set_float(glyd_options* options, const char* key, double value) {
  return SetNumber<FloatOption>(options, key, value);
}

GLYD_API glyd_error* glyd_options_set_text(glyd_options* options, const char* key,
                                           const char* value) {
  return Set<TextOption>(options, key, [&](const TextOption& option) {
    GLYD_REQUIRE(value);
    return option.set(*options, value);
  });
}

GLYD_API glyd_error* glyd_options_add_text(glyd_options* options, const char* key, const char* text,
                                           size_t length) {
  return Set<ListOption>(options, key, [&](const ListOption& option) {
    GLYD_REQUIRE(text);
    if (length == 0) return errors::BadArgument("an entry is empty");
    if (ValidUtf8Prefix({text, length}) != length) {
      return errors::BadArgument("an entry is not UTF-8");
    }
    option.list(*options).emplace_back(text, length);
    return absl::OkStatus();
  });
}

GLYD_API glyd_error* glyd_options_set_bias(glyd_options* options, int32_t token, double bias) {
  return Answer([&] {
    GLYD_REQUIRE(options);
    GLYD_RETURN_IF_ERROR(CheckBias(token, bias));
    options->call.bias[token] = static_cast<float>(bias);
    options->call_key = "bias";
    return absl::OkStatus();
  });
}

GLYD_API glyd_error* glyd_options_set_cancel(glyd_options* options, glyd_cancel* cancel) {
  return Change(options, [&] {
    options->load.cancellation = options->call.cancellation =
        cancel ? cancel->cancellation : nullptr;
  });
}

GLYD_API glyd_error* glyd_options_on_progress(glyd_options* options,
                                              glyd_progress_callback callback, void* context) {
  return Change(options, [&] {
    options->load.executor.progress = [=](int64_t done, int64_t total) {
      if (callback != nullptr) callback(context, done, total);
      return absl::OkStatus();
    };
  });
}

GLYD_API glyd_error* glyd_options_on_log(glyd_options* options, glyd_log_callback callback,
                                         void* context) {
  return Change(options, [&] {
    options->load.log = [=](LogLevel level, const std::string& line) {
      if (callback != nullptr) callback(context, static_cast<int32_t>(level), line.c_str());
    };
  });
}

GLYD_API glyd_error* glyd_options_on_wake(glyd_options* options, glyd_wake_callback callback,
                                          void* context) {
  return Change(options, [&] {
    options->call.wake = [=] {
      if (callback != nullptr) callback(context);
    };
  });
}

GLYD_API glyd_error* glyd_cancel_new(glyd_cancel** cancel) {
  return AnswerWith(cancel, [](glyd_cancel& made) {
    made.cancellation = std::make_shared<Cancellation>();
    return absl::OkStatus();
  });
}

GLYD_API void glyd_cancel_trigger(glyd_cancel* cancel) {
  if (cancel != nullptr) cancel->cancellation->Trigger();
}

GLYD_API void glyd_cancel_free(glyd_cancel* cancel) { delete cancel; }

}  // extern "C"
}  // namespace glyd
