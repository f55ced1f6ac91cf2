#include "core/checkpoint/generation_config.h"

#include <algorithm>
#include <cmath>

#include "core/files/json_field.h"
#include "graphs/model_spec.h"

namespace glyd {
namespace {

constexpr size_t kMaxEndTokens = 1024;

void AddEndTokens(const JsonField& file, std::vector<int32_t>& tokens) {
  const JsonField field = file["eos_token_id"];
  for (const JsonField& item : field.is_list() ? field.Items(kMaxEndTokens) : std::vector{field}) {
    // Some files write -1 for none.
    const int64_t token = item.Integer(-1, -1, kMaxVocabulary - 1);
    if (token >= 0) tokens.push_back(static_cast<int32_t>(token));
  }
}

float NumberUpTo(const JsonField& field, double if_absent, double high, const char* range) {
  const double number = field.Number(if_absent);
  if (number < 0 || number > high) field.Fail(errors::kDamaged, range);
  return static_cast<float>(number);
}

}  // namespace

absl::StatusOr<GenerationDefaults> ReadGenerationDefaults(const std::filesystem::path& folder) {
  GLYD_ASSIGN_OR_RETURN(const JsonField config, JsonField::Read(folder / "config.json"));
  // Older checkpoints keep these settings in config.json.
  const absl::StatusOr<JsonField> own_file = JsonField::Read(folder / "generation_config.json");
  if (!errors::IsNotFound(own_file.status())) GLYD_RETURN_IF_ERROR(own_file.status());
  const JsonField settings = own_file.value_or(config);

  GenerationDefaults defaults;
  if (settings["do_sample"].Bool(false)) {
    defaults.temperature = NumberUpTo(settings["temperature"], 1, HUGE_VAL, "must not be negative");
  }
  // Some files write -1 for no limit.
  defaults.top_k =
      static_cast<int>(std::clamp<int64_t>(settings["top_k"].Integer(50, -1), 0, kMaxVocabulary));
  defaults.top_p = NumberUpTo(settings["top_p"], 1, 1, "must be from 0 to 1");
  defaults.min_p = NumberUpTo(settings["min_p"], 0, 1, "must be from 0 to 1");
  defaults.repetition_penalty = static_cast<float>(settings["repetition_penalty"].Positive(1));

  std::vector<int32_t>& tokens = defaults.end_tokens;
  AddEndTokens(config, tokens);
  if (config["text_config"].is_object()) AddEndTokens(config["text_config"], tokens);
  AddEndTokens(settings, tokens);
  std::sort(tokens.begin(), tokens.end());
  tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
  GLYD_RETURN_IF_ERROR(config.status());
  GLYD_RETURN_IF_ERROR(settings.status());
  return defaults;
}

}  // namespace glyd
