#include "core/embedding/recipe.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/checkpoint/inventory.h"
#include "core/embedding/module_files.h"

namespace glyd {
namespace {

struct PoolingSpelling {
  std::string_view mode;
  const char* old_key;  // set to true, in the files of older versions
  std::optional<Pooling> pooling;
};

constexpr PoolingSpelling kPoolings[] = {
    {"cls", "pooling_mode_cls_token", Pooling::kFirst},
    {"max", "pooling_mode_max_tokens", std::nullopt},
    {"mean", "pooling_mode_mean_tokens", Pooling::kMean},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", std::nullopt},
    {"weightedmean", "pooling_mode_weightedmean_tokens", std::nullopt},
    {"lasttoken", "pooling_mode_lasttoken", Pooling::kLast}};

void RequireUsual(const JsonField& field, std::string_view usual) {
  if (const std::string value = field.String(usual); value != usual) {
    field.Fail(errors::kUnsupported, absl::StrCat("is \"", Printable(value), "\", and only \"",
                                                  std::string(usual), "\" is supported"));
  }
}

// Any other setting might change the vector, unless it is null or empty.
void RefuseOtherKeys(const JsonField& settings, const std::vector<std::string_view>& known) {
  settings.ForEachMember([&](const std::string& key, const JsonField& value) {
    if (std::ranges::count(known, key) == 0 && !value.empty()) {
      value.Fail(errors::kUnsupported, "is not supported");
    }
  });
}

// For the settings of a Dense or a Normalize module, which could work on each token instead.
void RequirePooledVector(const JsonField& settings, std::vector<std::string_view> own_keys) {
  for (const char* key : {"module_input_name", "module_output_name"}) {
    RequireUsual(settings[key], "sentence_embedding");
    own_keys.emplace_back(key);
  }
  RefuseOtherKeys(settings, own_keys);
}

absl::Status ReadTransformer(ModuleFiles& files, EmbeddingRecipe& recipe) {
  GLYD_ASSIGN_OR_RETURN(const JsonField settings, files.OptionalSettings(kTransformerModuleFile));
  RefuseOtherKeys(settings, {"max_seq_length", "do_lower_case", "transformer_task",
                             "modality_config", "module_output_name", "unpad_inputs"});
  if (const JsonField lower = settings["do_lower_case"]; lower.Bool(false)) {
    lower.Fail(errors::kUnsupported, "is not supported");
  }
  RequireUsual(settings["transformer_task"], "feature-extraction");
  RequireUsual(settings["module_output_name"], "token_embeddings");
  const JsonField modalities = settings["modality_config"];
  RequireUsual(modalities["text"]["method"], "forward");
  RequireUsual(modalities["text"]["method_output_name"], "last_hidden_state");
  if (const JsonField message = modalities["message"]; message.present()) {
    message.Fail(errors::kUnsupported,
                 "puts each text through the chat template, which is not supported");
  }

  GLYD_ASSIGN_OR_RETURN(const JsonField tokenizer, files.OptionalSettings("tokenizer_config.json"));
  recipe.truncates_left = tokenizer["truncation_side"].String() == "left";
  // transformers writes 1e30 for a tokenizer that has no limit.
  if (const JsonField own = settings["max_seq_length"]; own.has_value()) {
    recipe.max_tokens = own.Integer(0, 1);
  } else if (const JsonField limit = tokenizer["model_max_length"];
             limit.has_value() && limit.Number(0) <= JsonField::kMaxInteger) {
    recipe.max_tokens = limit.Integer(0, 1);
  }
  GLYD_RETURN_IF_ERROR(tokenizer.status());
  return settings.status();
}

std::vector<std::string> PoolingModes(const JsonField& settings) {
  std::vector<std::string> modes;
  const JsonField named = settings["pooling_mode"];
  if (named.is_list()) {
    named.ForEachItem([&](const JsonField& mode) { modes.push_back(mode.String()); });
    return modes;
  }
  if (named.has_value()) return {named.String()};
  for (const PoolingSpelling& each : kPoolings) {
    if (settings[each.old_key].Bool(false)) modes.emplace_back(each.mode);
  }
  if (modes.empty()) modes.emplace_back("mean");
  return modes;
}

absl::Status ReadPooling(const JsonField& settings, EmbeddingRecipe& recipe) {
  std::vector<std::string_view> keys = {"pooling_mode", "include_prompt", "embedding_dimension",
                                        "word_embedding_dimension"};
  const std::string mode = absl::StrJoin(PoolingModes(settings), " + ");
  for (const PoolingSpelling& each : kPoolings) {
    keys.emplace_back(each.old_key);
    if (each.mode == mode) recipe.pooling = each.pooling;
  }
  RefuseOtherKeys(settings, keys);
  if (!recipe.pooling) {
    settings.Check(errors::Unsupported("the pooling \"", Printable(mode),
                                       "\" is not supported, only mean, lasttoken or cls"));
  }
  recipe.pools_prompt = settings["include_prompt"].Bool(true);
  return settings.status();
}

absl::Status AddDense(ModuleFiles& files, const Module& module, EmbeddingRecipe& recipe) {
  GLYD_ASSIGN_OR_RETURN(const JsonField settings, files.Settings(module.settings_file()));
  RequirePooledVector(
      settings, {"in_features", "out_features", "bias", "activation_function", "use_residual"});
  GLYD_RETURN_IF_ERROR(settings.status());
  GLYD_ASSIGN_OR_RETURN(const auto weights, files.Weights(module.path));
  GLYD_ASSIGN_OR_RETURN(Dense dense, Dense::Read(settings, *weights, recipe.dimensions));
  recipe.dimensions = dense.outputs();
  recipe.layers.push_back({std::exchange(recipe.normalizes, false), std::move(dense)});
  return absl::OkStatus();
}

// Older versions write no file for it, so a download lacks its folder too.
absl::Status AddNormalize(ModuleFiles& files, const Module& module, EmbeddingRecipe& recipe) {
  GLYD_ASSIGN_OR_RETURN(const JsonField settings, files.OptionalSettings(module.settings_file()));
  RequirePooledVector(settings, {});
  recipe.normalizes = true;
  return settings.status();
}

absl::Status ReadModelSettings(ModuleFiles& files, EmbeddingRecipe& recipe) {
  GLYD_ASSIGN_OR_RETURN(const JsonField settings, files.OptionalSettings(kEmbeddingSettingsFile));
  RequireUsual(settings["model_type"], "SentenceTransformer");
  settings["prompts"].ForEachMember([&](const std::string& name, const JsonField& text) {
    recipe.prompts[name] = text.String();
  });
  const JsonField name = settings["default_prompt_name"];
  recipe.default_prompt_name = name.String();
  if (name.has_value() && !recipe.prompts.contains(recipe.default_prompt_name)) {
    name.Fail(errors::kDamaged, "is not one of the prompts");
  }
  recipe.dimensions = static_cast<int>(
      std::min<int64_t>(recipe.dimensions, settings["truncate_dim"].Integer(recipe.dimensions, 1)));
  return settings.status();
}

// The classes have moved from one Python module to another between versions.
std::string_view ClassOf(const Module& module) {
  if (!module.type.starts_with("sentence_transformers.")) return "";
  return std::string_view(module.type).substr(module.type.rfind('.') + 1);
}

absl::Status CheckOrder(const std::filesystem::path& file, const std::vector<Module>& modules) {
  constexpr char kOrder[] =
      "; Glyd runs a Transformer in the model's own folder, and then a Pooling and any Dense and "
      "Normalize modules, each in a subfolder";
  for (size_t i = 0; i < modules.size(); ++i) {
    const std::string_view name = ClassOf(modules[i]);
    const bool in_place = i == 0   ? name == "Transformer"
                          : i == 1 ? name == "Pooling"
                                   : name == "Dense" || name == "Normalize";
    if (in_place && modules[i].path.empty() == (i == 0)) continue;
    return errors::Unsupported(file.string(), ": module ", i, ", ", Printable(modules[i].type),
                               " at \"", Printable(modules[i].path), "\", is not supported",
                               kOrder);
  }
  if (modules.size() >= 2) return absl::OkStatus();
  return errors::Unsupported(file.string(), ": has no Pooling module", kOrder);
}

}  // namespace

const char* PoolingName(Pooling pooling) {
  return pooling == Pooling::kMean ? "mean" : pooling == Pooling::kLast ? "last" : "first";
}

absl::StatusOr<EmbeddingRecipe> ReadEmbeddingRecipe(const std::filesystem::path& folder,
                                                    int hidden) {
  EmbeddingRecipe recipe{.dimensions = hidden};
  const absl::StatusOr<std::vector<Module>> modules = ReadModules(folder);
  if (errors::IsNotFound(modules.status())) return recipe;
  GLYD_RETURN_IF_ERROR(modules.status());
  GLYD_RETURN_IF_ERROR(CheckOrder(folder / kModulesFile, *modules));

  GLYD_ASSIGN_OR_RETURN(ModuleFiles files, ModuleFiles::Open(folder));
  GLYD_RETURN_IF_ERROR(ReadTransformer(files, recipe));
  GLYD_ASSIGN_OR_RETURN(const JsonField pooling, files.Settings((*modules)[1].settings_file()));
  GLYD_RETURN_IF_ERROR(ReadPooling(pooling, recipe));
  for (const Module& module : absl::MakeConstSpan(*modules).subspan(2)) {
    GLYD_RETURN_IF_ERROR(ClassOf(module) == "Dense" ? AddDense(files, module, recipe)
                                                    : AddNormalize(files, module, recipe));
  }
  GLYD_RETURN_IF_ERROR(ReadModelSettings(files, recipe));
  GLYD_RETURN_IF_ERROR(files.CheckUnchanged());
  return recipe;
}

}  // namespace glyd
