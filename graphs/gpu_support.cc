#include "graphs/gpu_support.h"

namespace glyd {
namespace {

constexpr int kMaxGpuGroup = 512;

const char* MissingKernel(const AttentionSpec& attention) {
  if (attention.heads > kMaxGpuGroup * attention.kv_heads) {
    return "groups of more than 512 query heads";
  }
  return nullptr;
}

const char* MissingKernel(const LayerSpec& layer) { return MissingKernel(layer.attention); }

const char* MissingKernel(const ModelSpec& spec) {
  for (const LayerSpec& layer : spec.layers) {
    if (const char* missing = MissingKernel(layer)) return missing;
  }
  return nullptr;
}

}  // namespace

absl::Status CheckGpuSupport(const ModelSpec& spec) {
  const char* missing = MissingKernel(spec);
  if (missing == nullptr) return absl::OkStatus();
  return errors::Unsupported("Glyd has no GPU kernel for this model's ", missing);
}

}  // namespace glyd
