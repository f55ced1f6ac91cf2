// A Hugging Face folder, plain or packed: its config.json and its safetensors files, checked
// against each other.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "graphs/model_spec.h"
#include "graphs/weight_source.h"
#include "kernels/base/status.h"

namespace glyd {

struct CheckpointOptions {
  // Lets Read round float32 and float16 values that are not exactly a bf16.
  bool round_to_bf16 = false;
};

class Checkpoint : public WeightSource {
 public:
  // Finds every missing, damaged or misshapen file and tensor, so that Read fails only for a value
  // that needs rounding, a packed block that is damaged, or a file that has changed since.
  static absl::StatusOr<std::unique_ptr<Checkpoint>> Open(const std::filesystem::path& folder,
                                                          CheckpointOptions options = {});
  ~Checkpoint() override;

  const ModelSpec& spec() const;

  // The config's model_type, such as "llama".
  std::string_view family() const;

  // Fails if a file that loading reads has changed since Open began: the weights, the configs, the
  // tokenizer or a template. Read checks this whenever it reaches the end of a tensor.
  absl::Status CheckUnchanged() const;

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override;

 private:
  struct Contents;
  explicit Checkpoint(std::unique_ptr<const Contents> contents);

  std::unique_ptr<const Contents> contents_;
};

}  // namespace glyd
