// What Glyd knows of a model family. Each has a file in this folder and an entry in families.cc;
// docs/internals/adding-a-family.md shows how to write one.
#pragma once

#include <array>

#include "absl/types/span.h"
#include "core/families/storage.h"
#include "core/files/json_field.h"
#include "graphs/model_spec.h"

namespace glyd {

struct Family {
  const char* model_type;
  // transformers' class for it, and any other that has the same forward pass.
  std::array<const char*, 2> architectures;
  // Reads config.json as that class does. Failures go to `config`.
  ModelSpec (*read)(const JsonField& config);
  // The same for a longer context than `read` allows, where that takes other settings.
  ModelSpec (*read_long)(const JsonField& config) = nullptr;
  // Where the files do not hold its tensors as a Llama's do.
  Storage (*store)(const JsonField& config, const ModelSpec& spec) = nullptr;
  bool reads_per_layer_config = false;  // otherwise that key is refused
};

absl::Span<const Family* const> Families();

}  // namespace glyd
