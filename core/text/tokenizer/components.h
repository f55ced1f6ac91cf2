// Reads tokenizer.json's normalizer, pre-tokenizer, post-processor and decoder.
#pragma once

#include "core/files/json_file.h"
#include "core/text/tokenizer/description.h"

namespace glyd {

// A component that Glyd does not have is kUnsupported, by name.
absl::StatusOr<Pipeline> ReadPipeline(const Json& tokenizer);

}  // namespace glyd
