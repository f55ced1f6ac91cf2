// The settings in tokenizer_config.json with which transformers overrides tokenizer.json.
#pragma once

#include "core/files/json_field.h"
#include "core/text/tokenizer/description.h"

namespace glyd {

// Changes the description's pipeline as transformers' AutoTokenizer would for these settings, or
// refuses one by name, as kUnsupported. `model_config` is config.json, and may be null. A
// setting of the wrong type goes to the status of `config`.
absl::Status ApplySettings(const JsonField& tokenizer, const JsonField& config,
                           const JsonField* model_config, TokenizerDescription& description);

}  // namespace glyd
