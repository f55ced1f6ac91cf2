#include "core/checkpoint/checkpoint.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/checkpoint/inventory.h"
#include "core/checkpoint/packed_folder.h"
#include "core/checkpoint/shards.h"
#include "core/files/json_field.h"
#include "core/files/os_paths.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

// With tied embeddings too, a checkpoint may hold the head.
std::vector<FileTensor> PossibleTensors(const ModelConfig& config) {
  std::vector<FileTensor> tensors = config.storage.List(config.spec);
  const TensorInfo& head = config.spec.head;
  if (config.spec.tied_embeddings) tensors.push_back({head, {Whole(head)}});
  return tensors;
}

// Puts each stacked tensor in place of its parts, unless the files have those.
absl::Status ChooseStacked(const Storage& storage, const LocatedTensors& weights,
                           std::vector<FileTensor>& tensors) {
  const auto is_stored = [&](const RowRun& run) {
    return weights.at(run.tensor.name).file != nullptr;
  };
  absl::flat_hash_set<std::string_view> replaced;
  for (const FileTensor& stack : storage.stacked) {
    const auto part = std::ranges::find_if(stack.runs, is_stored);
    if (part == stack.runs.end()) {
      for (const RowRun& run : stack.runs) replaced.insert(run.tensor.name);
      tensors.push_back(stack);
    } else if (const TensorLocation& whole = weights.at(stack.info.name); whole.file != nullptr) {
      return errors::Damaged(whole.file->path().string(), ": ", whole.stored.name, " holds ",
                             weights.at(part->tensor.name).stored.name,
                             ", which is also stored by itself");
    }
  }
  std::erase_if(tensors,
                [&](const FileTensor& tensor) { return replaced.contains(tensor.info.name); });
  return absl::OkStatus();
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

absl::Status PlaceShard(const Shard& file, bool packed, const Storage& storage,
                        LocatedTensors& weights) {
  GLYD_ASSIGN_OR_RETURN(const std::vector<StoredTensor> tensors, ReadSafetensorsHeader(file));
  const auto about = [&](const StoredTensor& stored, const absl::Status& status) {
    if (status.ok()) return status;
    return absl::Status(status.code(), absl::StrCat(file.path().string(), ": ",
                                                    Printable(stored.name), " ", status.message()));
  };
  // First, because a quantized tensor's scales would otherwise be refused as merely unexpected.
  for (const StoredTensor& stored : tensors) {
    const std::optional<std::string> name = storage.TextName(stored.name);
    if (name) GLYD_RETURN_IF_ERROR(about(stored, RefuseQuantized(stored, weights.contains(*name))));
  }
  for (const StoredTensor& stored : tensors) {
    const std::optional<std::string> name = storage.TextName(stored.name);
    if (!name) continue;
    if (const auto weight = weights.find(*name); weight != weights.end()) {
      GLYD_RETURN_IF_ERROR(about(stored, Place(file, stored, weight->second)));
    } else if (AffectsLogits(*name)) {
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

absl::Status CheckComplete(const fs::path& folder, const Shards& files, const Storage& storage,
                           absl::Span<const FileTensor> tensors, const LocatedTensors& weights) {
  for (const FileTensor& tensor : tensors) {
    if (weights.at(tensor.info.name).file != nullptr) continue;
    return errors::Damaged((files.size() == 1 ? files[0]->path() : folder).string(), ": has no ",
                           storage.StoredName(tensor.info.name), ", which config.json implies");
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
  absl::StatusOr<ModelConfig> config = ReadModelConfig(folder / "config.json", options.context);
  if (errors::IsNotFound(config.status())) GLYD_RETURN_IF_ERROR(RefuseOtherFormats(folder));
  GLYD_RETURN_IF_ERROR(config.status());
  if (!packed) {
    GLYD_ASSIGN_OR_RETURN(const std::set<std::string> names, FindShardNames(folder));
    for (const std::string& name : names) opened->watch_.Add(name);
    GLYD_ASSIGN_OR_RETURN(files, OpenShards(folder, names));
  }

  opened->config_ = *std::move(config);
  const Storage& storage = opened->config_.storage;
  std::vector<FileTensor> tensors = PossibleTensors(opened->config_);
  LocatedTensors& weights = opened->weights_;
  for (const FileTensor& tensor : tensors) weights[tensor.info.name].info = tensor.info;
  for (const FileTensor& tensor : storage.stacked) weights[tensor.info.name].info = tensor.info;
  for (const auto& file : files) GLYD_RETURN_IF_ERROR(PlaceShard(*file, packed, storage, weights));
  GLYD_RETURN_IF_ERROR(ChooseStacked(storage, weights, tensors));
  GLYD_RETURN_IF_ERROR(opened->SettleEmbeddings(Exists(folder / kModulesFile)));
  GLYD_RETURN_IF_ERROR(CheckComplete(folder, files, storage, tensors, weights));
  opened->FindStretches(tensors);
  GLYD_RETURN_IF_ERROR(opened->CheckUnchanged());
  return opened;
}

absl::Status Checkpoint::SettleEmbeddings(bool for_embeddings) {
  ModelSpec& spec = config_.spec;
  TensorLocation& embedding = weights_.at(spec.embedding.name);
  TensorLocation& head = weights_.at(spec.head.name);
  if (head.file == nullptr && config_.storage.head_is_optional) spec.tied_embeddings = true;
  // An embedding model is saved without its head, and so without the prefix "model.". Its config
  // may still tie the embeddings, as that of the model which it was trained from did.
  if (head.file == nullptr && embedding.stored.name == "embed_tokens.weight" &&
      (!spec.tied_embeddings || for_embeddings)) {
    spec.has_head = false;
    spec.tied_embeddings = true;
  }
  if (!spec.tied_embeddings) return absl::OkStatus();
  if (embedding.file != nullptr && head.file != nullptr) {
    GLYD_ASSIGN_OR_RETURN(spec.tied_embeddings,
                          HaveSameValues(embedding, head, options_.round_to_bf16));
  } else {
    embedding = head = head.file != nullptr ? head : embedding;
  }
  return absl::OkStatus();
}

void Checkpoint::FindStretches(absl::Span<const FileTensor> tensors) {
  for (const FileTensor& tensor : tensors) {
    int64_t stored_first = 0;
    for (const RowRun& run : tensor.runs) {
      stretches_[run.tensor.name].push_back(
          {run.first_value(), run.values(), &weights_.at(tensor.info.name), stored_first});
      stored_first += run.values();
    }
  }
  for (auto& [name, stretches] : stretches_) std::ranges::sort(stretches, {}, &Stretch::first);
}

bool Checkpoint::HoldsWeights(const std::string& stored_name) const {
  const std::optional<std::string> name = config_.storage.TextName(stored_name);
  return name && weights_.contains(*name) && !weights_.at(*name).info.keeps_float32;
}

absl::Status Checkpoint::Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const {
  const auto found = stretches_.find(tensor.name);
  if (found == stretches_.end()) return errors::BadArgument("the model has no " + tensor.name);
  const std::vector<Stretch>& stretches = found->second;
  const int64_t size = stretches.back().first + stretches.back().count;
  if (first < 0 || first > size - std::ssize(out)) {
    return errors::BadArgument(tensor.name, " has ", size, " values, not ", out.size(), " from ",
                               first);
  }
  for (auto stretch = std::ranges::upper_bound(stretches, first, {}, &Stretch::first) - 1;
       !out.empty(); ++stretch) {
    const int64_t skipped = first - stretch->first;
    const absl::Span<Bf16> part = out.subspan(0, stretch->count - skipped);
    const TensorLocation& from = *stretch->location;
    GLYD_RETURN_IF_ERROR(ReadAsBf16(*from.file, from.stored, stretch->stored_first + skipped, part,
                                    options_.round_to_bf16 || from.info.keeps_float32));
    first += std::ssize(part);
    out.remove_prefix(part.size());
  }
  return absl::OkStatus();
}

absl::Status Checkpoint::ReadFloats(const TensorInfo& tensor, absl::Span<float> out) const {
  const TensorLocation& from = weights_.at(tensor.name);
  return ReadAsFloats(*from.file, from.stored, out);
}

}  // namespace glyd
