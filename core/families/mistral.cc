// Mistral: no biases, and a sliding window unless the config turns it off.
#include <algorithm>

#include "core/families/decoder.h"
#include "core/families/family.h"
#include "core/families/rope.h"

namespace glyd {
namespace {

ModelSpec ReadMistral(const JsonField& config) {
  return ReadDecoder(
      config,
      {.intermediate_size = 14336, .num_key_value_heads = 8, .max_position_embeddings = 131072},
      ReadWindow(config, 4096));
}

ModelSpec ReadMinistral3(const JsonField& config) {
  ModelSpec spec = ReadDecoder(config,
                               {.vocab_size = 131072,
                                .intermediate_size = 14336,
                                .num_hidden_layers = 34,
                                .num_key_value_heads = 8,
                                .head_dim = 128,
                                .max_position_embeddings = 262144,
                                .rms_norm_eps = 1e-5},
                               ReadWindow(config, 0));
  // Past the trained context its queries grow with the position, which no kernel does.
  const JsonField rope = RopeParameters(config).Required();
  if (rope["llama_4_scaling_beta"].Required().Number(0) != 0) {
    const int64_t trained = rope["original_max_position_embeddings"].Required().Integer(1, 1);
    spec.max_context = static_cast<int>(std::min<int64_t>(spec.max_context, trained));
  }
  return spec;
}

ModelSpec ReadMistral3(const JsonField& config) {
  const JsonField text = config["text_config"].Required();
  const std::string type = text["model_type"].String("mistral");
  if (type != "mistral" && type != "ministral" && type != "ministral3") {
    text["model_type"].Fail(errors::kUnsupported, "is " + Printable(type) +
                                                      "; the supported ones are mistral, "
                                                      "ministral, ministral3");
  }
  ModelSpec spec = type == "ministral3" ? ReadMinistral3(text) : ReadMistral(text);
  // Where neither says, transformers ties them unless the files have both, as published ones do.
  spec.tied_embeddings = config["tie_word_embeddings"].Bool(spec.tied_embeddings);
  return spec;
}

Storage StoreMistral3(const JsonField& config, const ModelSpec&) {
  return {.multimodal = TextPrefixes{"language_model.model.", "language_model.lm_head."},
          .head_is_optional = config["tie_word_embeddings"].Bool(true)};
}

}  // namespace

extern const Family kMistral = {
    "mistral", {"MistralForCausalLM", "MinistralForCausalLM"}, ReadMistral};

// What transformers calls a Mistral that has layer_types.
extern const Family kMinistral = {
    "ministral", {"MinistralForCausalLM", "MistralForCausalLM"}, ReadMistral};

extern const Family kMinistral3 = {"ministral3", {"Ministral3ForCausalLM"}, ReadMinistral3};

// One of those three, beside a vision model.
extern const Family kMistral3 = {.model_type = "mistral3",
                                 .architectures = {"Mistral3ForConditionalGeneration"},
                                 .read = ReadMistral3,
                                 .store = StoreMistral3};

}  // namespace glyd
