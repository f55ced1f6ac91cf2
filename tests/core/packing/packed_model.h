// The very small Llama with random weights, and a place to pack it.
#pragma once

#include <random>

#include "core/packing/packing.h"
#include "tests/core/checkpoint/test_folder.h"

namespace glyd::packed {

inline constexpr char kFixture[] = "tests/data/packed/format1";

inline std::vector<Bf16> GaussianValues(size_t count, uint32_t seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, 0.02f);
  std::vector<Bf16> values(count);
  for (Bf16& value : values) value = ToBf16(normal(random));
  return values;
}

// Each file's bytes, by its name inside the folder.
using Contents = std::map<std::string, std::string>;

inline Contents ContentsOf(const std::filesystem::path& folder) {
  Contents contents;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_directory()) continue;
    contents[entry.path().lexically_relative(folder).generic_string()] =
        ReadWholeFile(entry.path());
  }
  return contents;
}

// Every weight, as a load would read it.
inline absl::StatusOr<std::vector<Bf16>> LoadValues(const std::filesystem::path& folder) {
  GLYD_ASSIGN_OR_RETURN(const auto checkpoint, Checkpoint::Open(folder));
  std::vector<Bf16> all;
  for (const TensorInfo& tensor : ListTensors(checkpoint->spec())) {
    GLYD_ASSIGN_OR_RETURN(const auto values, ReadWhole(*checkpoint, tensor.name));
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

class PackedModel {
 public:
  explicit PackedModel(bool tied = false, int vocabulary = 30) : source(tied, vocabulary) {
    uint32_t seed = 0;
    for (auto& [name, tensor] : source.tensors) {
      tensor.bytes = BytesOf(GaussianValues(tensor.bytes.size() / sizeof(Bf16), ++seed));
    }
    Save();
  }

  void Save() const { source.Write("model.safetensors", Safetensors(source.tensors)); }

  absl::StatusOr<PackFacts> Pack(const PackOptions& options = {}) const {
    return packed::Pack(source.path(), folder, options);
  }
  absl::StatusOr<PackFacts> Unpack(const PackOptions& options = {}) const {
    return packed::Unpack(folder, restored, options);
  }

  TestFolder source;
  const ScratchFolder scratch;
  const std::filesystem::path folder = scratch.path() / "packed";
  const std::filesystem::path restored = scratch.path() / "restored";
};

}  // namespace glyd::packed
