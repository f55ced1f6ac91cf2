// What people have in place of a safetensors checkpoint, and what to tell them.
#include <algorithm>
#include <string>
#include <vector>

#include "core/checkpoint/shards.h"
#include "core/files/os.h"
#include "core/files/os_paths.h"
#include "core/files/safetensors.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

struct Format {
  const char* prefix;
  const char* suffix;
  const char* name;
};

constexpr Format kFormats[] = {
    {"", ".gguf", "a GGUF file"},
    {"pytorch_model", ".bin", "a PyTorch .bin checkpoint"},
    {"", ".pth", "a PyTorch .pth checkpoint"},
    {"consolidated", ".safetensors", "a checkpoint in Mistral's own layout"},
    {"adapter_model", "", "an adapter, without its base model"},
    {"", ".onnx", "an ONNX model"},
};

}  // namespace

absl::Status RefuseOtherFormats(const fs::path& path) {
  const auto files = IsFolder(path) ? ListFolder(path) : std::vector{path};
  const auto find = [&](const char* prefix, const char* suffix) {
    return std::find_if(files.begin(), files.end(), [&](const fs::path& file) {
      const std::string name = file.filename().string();
      return name.starts_with(prefix) && name.ends_with(suffix);
    });
  };
  // Beside any part of the right format, the others are strays and the download is incomplete.
  if (find("model", ".safetensors") != files.end()) return absl::OkStatus();
  for (const Format& format : kFormats) {
    const auto file = find(format.prefix, format.suffix);
    if (file == files.end()) continue;
    return errors::Unsupported(file->string(), ": ", format.name, ", which is not supported; ",
                               kGetTheOriginal);
  }
  return absl::OkStatus();
}

}  // namespace glyd
