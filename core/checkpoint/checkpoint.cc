#include "core/checkpoint/checkpoint.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/checkpoint/inventory.h"
#include "core/checkpoint/packed_folder.h"
#include "core/checkpoint/shards.h"
#include "core/files/json_field.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

LocatedTensors ExpectedTensors(const ModelSpec& spec) {
  LocatedTensors weights;
  for (const TensorInfo& info : ListTensors(spec)) weights[info.name].info = info;
  weights[spec.head.name].info = spec.head;  // with tied embeddings too, a checkpoint may hold it
  return weights;
}

// Quantized checkpoints whose config does not say so.
absl::Status RefuseQuantized(const StoredTensor& stored, bool expected) {
  std::string format;
  if (stored.name.ends_with(".qweight")) {
    format = "AWQ or GPTQ";
  } else if (expected && !IsReadableAsBf16(stored)) {
    format = stored.dtype.starts_with("F8") ? "FP8" : Printable(stored.dtype);
  } else {
    return absl::OkStatus();
  }
  return errors::Unsupported("is stored as ", format, ", which is not supported; ",
                             kGetTheOriginal);
}

// Other heads (a reward model's, say) and old checkpoints' RoPE tables leave the logits alone.
bool AffectsLogits(const std::string& name) {
  return (name.starts_with("model.") || name.starts_with("lm_head.")) &&
         !name.ends_with("rotary_emb.inv_freq");
}

absl::Status Place(const Shard& file, const StoredTensor& stored, TensorLocation& weight) {
  if (weight.file != nullptr) {
    return errors::Damaged("is also stored in " + weight.file->path().string());
  }
  if (const std::vector<int64_t> shape = weight.info.shape(); stored.shape != shape) {
    return errors::Damaged("has shape [", absl::StrJoin(stored.shape, ", "),
                           "], but config.json implies [", absl::StrJoin(shape, ", "), "]");
  }
  weight.file = &file;
  weight.stored = stored;
  return absl::OkStatus();
}

absl::Status PlaceShard(const Shard& file, bool packed, LocatedTensors& weights) {
  GLYD_ASSIGN_OR_RETURN(const std::vector<StoredTensor> tensors, ReadSafetensorsHeader(file));
  const auto about = [&](const StoredTensor& stored, const absl::Status& status) {
    if (status.ok()) return status;
    return absl::Status(status.code(), absl::StrCat(file.path().string(), ": ",
                                                    Printable(stored.name), " ", status.message()));
  };
  // First, because a quantized tensor's scales would otherwise be refused as merely unexpected.
  for (const StoredTensor& stored : tensors) {
    GLYD_RETURN_IF_ERROR(about(stored, RefuseQuantized(stored, weights.contains(stored.name))));
  }
  for (const StoredTensor& stored : tensors) {
    if (const auto weight = weights.find(stored.name); weight != weights.end()) {
      GLYD_RETURN_IF_ERROR(about(stored, Place(file, stored, weight->second)));
    } else if (AffectsLogits(stored.name)) {
      return about(stored, errors::Unsupported("has no place in the model that config.json "
                                               "describes, which would be wrong without it"));
    } else if (packed) {
      // Nothing else will read it, and so meet its checksums.
      GLYD_RETURN_IF_ERROR(ReadThrough(file, stored.offset, stored.bytes));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> HaveSameValues(const TensorLocation& a, const TensorLocation& b, bool round) {
  constexpr int64_t kChunk = 1 << 17;
  std::vector<Bf16> left;
  std::vector<Bf16> right;
  for (int64_t first = 0; first < a.info.size() && left == right; first += kChunk) {
    left.resize(std::min(kChunk, a.info.size() - first));
    right.resize(left.size());
    GLYD_RETURN_IF_ERROR(ReadAsBf16(*a.file, a.stored, first, absl::MakeSpan(left), round));
    GLYD_RETURN_IF_ERROR(ReadAsBf16(*b.file, b.stored, first, absl::MakeSpan(right), round));
  }
  return left == right;
}

absl::Status CheckComplete(const fs::path& folder, const Shards& files, const ModelSpec& spec,
                           const LocatedTensors& weights) {
  for (const TensorInfo& info : ListTensors(spec)) {
    if (weights.at(info.name).file != nullptr) continue;
    return errors::Damaged((files.size() == 1 ? files[0]->path() : folder).string(), ": has no ",
                           info.name, ", which config.json implies");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Checkpoint>> Checkpoint::Open(const fs::path& folder,
                                                             CheckpointOptions options) {
  std::unique_ptr<Checkpoint> opened(new Checkpoint(folder, options));
  for (const char* name : kDescriptionFiles) opened->watch_.Add(name);

  // A packed folder's manifest comes first, because it vouches for the config.
  const bool packed = packed::IsPacked(folder);
  Shards& files = opened->files_;
  if (packed) {
    GLYD_ASSIGN_OR_RETURN(files, packed::OpenPackedShards(folder));
  }
  absl::StatusOr<ModelConfig> config = ReadModelConfig(folder / "config.json");
  if (errors::IsNotFound(config.status())) GLYD_RETURN_IF_ERROR(RefuseOtherFormats(folder));
  GLYD_RETURN_IF_ERROR(config.status());
  if (!packed) {
    GLYD_ASSIGN_OR_RETURN(const std::set<std::string> names, FindShardNames(folder));
    for (const std::string& name : names) opened->watch_.Add(name);
    GLYD_ASSIGN_OR_RETURN(files, OpenShards(folder, names));
  }

  opened->config_ = *std::move(config);
  ModelSpec& spec = opened->config_.spec;
  LocatedTensors& weights = opened->weights_ = ExpectedTensors(spec);
  for (const auto& file : files) GLYD_RETURN_IF_ERROR(PlaceShard(*file, packed, weights));

  // As in transformers, tied embeddings may be stored under either name, and two that differ are
  // not tied after all.
  TensorLocation& embedding = weights.at(spec.embedding.name);
  TensorLocation& head = weights.at(spec.head.name);
  const bool both = embedding.file != nullptr && head.file != nullptr;
  if (spec.tied_embeddings && !both) embedding = head = head.file != nullptr ? head : embedding;
  GLYD_RETURN_IF_ERROR(CheckComplete(folder, files, spec, weights));
  if (spec.tied_embeddings && both) {
    GLYD_ASSIGN_OR_RETURN(spec.tied_embeddings,
                          HaveSameValues(embedding, head, options.round_to_bf16));
  }
  GLYD_RETURN_IF_ERROR(opened->CheckUnchanged());
  return opened;
}

absl::Status Checkpoint::Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const {
  const std::string& name = tensor.name;
  const auto found = weights_.find(name);
  if (found == weights_.end()) return errors::BadArgument("the model has no " + name);
  const TensorLocation& weight = found->second;
  if (first < 0 || first > weight.info.size() - std::ssize(out)) {
    return errors::BadArgument(name, " has ", weight.info.size(), " values, not ", out.size(),
                               " from ", first);
  }
  return ReadAsBf16(*weight.file, weight.stored, first, out, options_.round_to_bf16);
}

}  // namespace glyd
