#include "core/families/config.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/families/family.h"
#include "core/files/json_field.h"
#include "core/files/safetensors.h"

namespace glyd {
namespace {

void RefuseQuantized(const JsonField& config) {
  for (const char* key : {"quantization_config", "quantization"}) {
    if (config[key].empty()) continue;
    const std::string method =
        Printable(absl::AsciiStrToUpper(config[key]["quant_method"].String()));
    config[key].Fail(errors::kUnsupported,
                     absl::StrCat("says that the weights are quantized",
                                  method.empty() ? "" : " as ", method, "; ", kGetTheOriginal));
  }
}

void RefuseUnknownExperts(const JsonField& config, const ModelSpec& spec) {
  if (CountMixtureLayers(spec) > 0) return;
  for (const char* key : {"num_experts", "num_local_experts", "n_routed_experts"}) {
    if (config[key].Integer(0, 0) == 0) continue;
    config[key].Fail(errors::kUnsupported,
                     "makes this a mixture-of-experts model, which its model_type is not");
  }
}

void RefuseOtherArchitectures(const JsonField& config, const Family& family) {
  constexpr size_t kMaxArchitectures = 64;
  const std::vector<JsonField> names = config["architectures"].Items(kMaxArchitectures);
  const auto is_ours = [&](const JsonField& name) {
    return std::any_of(family.architectures.begin(), family.architectures.end(),
                       [&](const char* ours) {
                         return ours != nullptr && absl::EqualsIgnoreCase(name.String(), ours);
                       });
  };
  if (!names.empty() && std::none_of(names.begin(), names.end(), is_ours)) {
    names[0].Fail(errors::kUnsupported, absl::StrCat("is ", Printable(names[0].String()), "; only ",
                                                     family.architectures[0], " is supported"));
  }
}

void RefuseOtherAttention(const JsonField& config, const Family& family, const ModelSpec& spec) {
  if (!config["is_causal"].Bool(true) && spec.causal) {
    config["is_causal"].Fail(errors::kUnsupported, "is false; only causal attention is supported");
  }
  const auto refuse = [&](const char* key) {
    if (!config[key].empty()) config[key].Fail(errors::kUnsupported, "is not supported");
  };
  refuse("transformers_weights");
  if (!family.reads_per_layer_config) refuse("per_layer_config");
}

absl::StatusOr<const Family*> FindFamily(const JsonField& model_type) {
  const std::string name = model_type.Required().String();
  std::string known;
  for (const Family* family : Families()) {
    if (name == family->model_type) return family;
    absl::StrAppend(&known, known.empty() ? "" : ", ", family->model_type);
  }
  model_type.Fail(errors::kUnsupported,
                  "is " + Printable(name) + "; the supported ones are " + known);
  return model_type.status();
}

}  // namespace

absl::StatusOr<ModelConfig> ReadModelConfig(const std::filesystem::path& config_file, int context) {
  GLYD_ASSIGN_OR_RETURN(const JsonField config, JsonField::Read(config_file));
  const JsonField text = config["text_config"].is_object() ? config["text_config"] : config;
  for (const JsonField& level : {config, text}) RefuseQuantized(level);
  GLYD_ASSIGN_OR_RETURN(const Family* family, FindFamily(config["model_type"]));
  RefuseOtherArchitectures(config, *family);

  ModelConfig read{family->model_type, family->read(config)};
  for (const JsonField& level : {config, text}) {
    RefuseUnknownExperts(level, read.spec);
    RefuseOtherAttention(level, *family, read.spec);
  }
  if (context > read.spec.max_context && family->read_long != nullptr) {
    read.short_spec = std::exchange(read.spec, family->read_long(config));
  }
  GLYD_RETURN_IF_ERROR(config.status());
  if (family->store != nullptr) read.storage = family->store(config, read.spec);
  return read;
}

absl::StatusOr<ModelSpec> ReadModelSpec(const std::filesystem::path& config_file, int context) {
  GLYD_ASSIGN_OR_RETURN(ModelConfig config, ReadModelConfig(config_file, context));
  return std::move(config.spec);
}

}  // namespace glyd
