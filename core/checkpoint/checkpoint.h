// A Hugging Face folder, plain or packed: its config.json and its safetensors files, checked
// against each other.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/families/config.h"
#include "core/files/folder_watch.h"
#include "core/files/safetensors.h"
#include "graphs/model_spec.h"
#include "graphs/weight_source.h"
#include "kernels/base/status.h"

namespace glyd {

struct CheckpointOptions {
  // Lets Read round float32 and float16 values that are not exactly a bf16.
  bool round_to_bf16 = false;
  int context = 0;  // as ReadModelConfig takes it
};

struct TensorLocation {
  TensorInfo info;
  const Shard* file = nullptr;  // null until it is found
  StoredTensor stored;
};

// The tensors of the files, by their names in a text model.
using LocatedTensors = std::unordered_map<std::string, TensorLocation>;

class Checkpoint : public WeightSource {
 public:
  // Finds every missing, damaged or misshapen file and tensor, so that Read fails only for a value
  // that needs rounding, a packed block that is damaged, or a file that has changed since.
  static absl::StatusOr<std::unique_ptr<Checkpoint>> Open(const std::filesystem::path& folder,
                                                          CheckpointOptions options = {});

  const ModelSpec& spec() const { return config_.spec; }

  // The same, whatever context was asked for.
  const ModelSpec& usual_spec() const { return config_.short_spec ? *config_.short_spec : spec(); }

  // Whether the files' tensor of that name holds weights of the text model that must be bf16.
  bool HoldsWeights(const std::string& stored_name) const;

  // The config's model_type, such as "llama".
  std::string_view family() const { return config_.family; }

  // Fails if a file that loading reads has changed since Open began: the weights, the configs, the
  // tokenizer or a template. Ask after the last Read, which notices only a write to its own file.
  absl::Status CheckUnchanged() const { return watch_.Check(); }

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override;
  absl::Status ReadFloats(const TensorInfo& tensor, absl::Span<float> out) const override;

 private:
  // Consecutive values of one of the spec's tensors.
  struct Stretch {
    int64_t first;
    int64_t count;
    const TensorLocation* location;
    int64_t stored_first;
  };

  // As in transformers, tied embeddings may be stored under either name, and two that differ are
  // not tied after all.
  absl::Status SettleEmbeddings(bool for_embeddings);
  void FindStretches(absl::Span<const FileTensor> tensors);

  Checkpoint(const std::filesystem::path& folder, CheckpointOptions options)
      : options_(options), watch_(folder) {}

  const CheckpointOptions options_;
  FolderWatch watch_;
  ModelConfig config_;
  Shards files_;
  LocatedTensors weights_;
  std::unordered_map<std::string, std::vector<Stretch>> stretches_;  // each in order
};

}  // namespace glyd
