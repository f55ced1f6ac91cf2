#include "graphs/gpu_support.h"

namespace glyd {
namespace {

constexpr int kMaxGpuHeadSize = 256;
constexpr int kMaxGpuGroup = 512;

const char* MissingKernel(const AttentionSpec& attention) {
  if (attention.head_size > kMaxGpuHeadSize) return "heads of more than 256 dimensions";
  if (attention.heads > kMaxGpuGroup * attention.kv_heads) {
    return "groups of more than 512 query heads";
  }
  if (attention.gate.present()) return "gated attention";
  if (!attention.value.weight.present()) return "shared keys and values";
  if (attention.norms_values) return "norms of the values";
  if (attention.query_norm.columns > attention.head_size ||
      attention.key_norm.columns > attention.head_size) {
    return "norms over all heads";
  }
  return nullptr;
}

const char* MissingKernel(const LayerSpec& layer) {
  if (layer.experts) return "experts";
  if (layer.recurrence) return "recurrent layers";
  if (layer.attention_output_norm.present() || layer.mlp_output_norm.present() ||
      !layer.attention_norm.present() || !layer.mlp_norm.present()) {
    return "norms after attention and the MLP";
  }
  if (layer.mlp.gelu) return "GELU";
  if (layer.input) return "per-layer embeddings";
  return MissingKernel(layer.attention);
}

const char* MissingKernel(const ModelSpec& spec) {
  for (const LayerSpec& layer : spec.layers) {
    if (const char* missing = MissingKernel(layer)) return missing;
  }
  if (!spec.causal) return "attention in both directions";
  return spec.logits_cap != 0 ? "capped logits" : nullptr;
}

}  // namespace

absl::Status CheckGpuSupport(const ModelSpec& spec) {
  const char* missing = MissingKernel(spec);
  if (missing == nullptr) return absl::OkStatus();
  return errors::Unsupported("Glyd has no GPU kernel for this model's ", missing);
}

}  // namespace glyd
