// Reads tokenizer.json's normalizer, pre-tokenizer, post-processor and decoder.
#pragma once

#include "core/files/json_field.h"
#include "core/text/tokenizer/description.h"

namespace glyd {

// Failures go to the file's status. A component that Glyd does not have is kUnsupported, by name.
Pipeline ReadPipeline(const JsonField& tokenizer);

}  // namespace glyd
