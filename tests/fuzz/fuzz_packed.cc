// An input that starts with { is a manifest up to its own checksum, a NUL, and the container of a
// very small Llama; every checksum is then made right. Any other is a value type, a count of values
// and one block.
#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "core/checkpoint/checkpoint.h"
#include "core/checkpoint/packed_folder.h"
#include "tests/core/packing/forgery.h"

namespace glyd::packed {
namespace {

constexpr char kConfig[] =
    R"({"model_type": "llama", "num_hidden_layers": 1, "hidden_size": 2, "intermediate_size": 40, )"
    R"("num_attention_heads": 1, "vocab_size": 60, "tie_word_embeddings": true})";

void RequireSoundOrRefused(const absl::Status& status) {
  if (!status.ok() && status.code() != errors::kDamaged) std::abort();
}

void ReadEverything(const std::filesystem::path& folder) {
  const auto packed = PackedFolder::Open(folder);
  if (!packed.ok()) return;
  for (const PackedFile& file : (*packed)->manifest().files) {
    const auto restored = (*packed)->Restore(file);
    RequireSoundOrRefused(ReadThrough(*restored, 0, restored->size()));
  }
  const auto checkpoint = Checkpoint::Open(folder, {.round_to_bf16 = true});
  if (!checkpoint.ok()) return;
  for (const TensorInfo& tensor : ListTensors((*checkpoint)->spec())) {
    std::vector<Bf16> values(tensor.size() - 1);
    RequireSoundOrRefused((*checkpoint)->Read(tensor, 1, absl::MakeSpan(values)));
  }
}

void FuzzFolder(std::string_view input) {
  static const ScratchFolder scratch;
  static const std::filesystem::path folder = scratch.Write("config.json", kConfig).parent_path();
  const std::string body(input.substr(0, input.find('\0')));
  Overwrite(folder / kManifestName,
            absl::StrFormat("%s%016x\"}\n", body, Checksum(body.data(), body.size())));
  const absl::StatusOr<Manifest> manifest = ReadManifest(folder);
  if (!manifest.ok()) return;
  Overwrite(folder / ContainerName(0), input.substr(std::min(body.size() + 1, input.size())));
  Reseal(folder, *manifest);
  ReadEverything(folder);
}

// Whatever decodes must also survive being encoded.
void FuzzBlock(ValueType type, size_t count, absl::Span<const uint8_t> block) {
  std::vector<uint8_t> source(count * BytesPerValue(type));
  std::vector<Bf16> values;
  if (!DecodeBlock(type, block, absl::MakeSpan(source))) return;
  if (!NarrowExactly(type, source, values)) return;
  std::vector<uint8_t> encoded;
  EncodeValues(values, encoded);
  std::vector<uint8_t> again(source.size());
  if (!DecodeBlock(type, encoded, absl::MakeSpan(again)) || again != source) std::abort();
}

}  // namespace
}  // namespace glyd::packed

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  if (data[0] == '{') {
    glyd::packed::FuzzFolder({reinterpret_cast<const char*>(data), size});
  } else if (data[1] != 0) {
    glyd::packed::FuzzBlock(glyd::packed::ValueType(data[0] % 4), data[1], {data + 2, size - 2});
  }
  return 0;
}
