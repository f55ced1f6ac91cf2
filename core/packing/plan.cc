#include "core/packing/plan.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "core/base/utf8.h"
#include "core/checkpoint/checkpoint.h"
#include "core/checkpoint/shards.h"
#include "core/files/json_field.h"
#include "core/files/safetensors.h"

namespace glyd::packed {
namespace {

namespace fs = std::filesystem;

// Enough for a block's code to cost next to nothing, and few enough to read a few rows cheaply.
constexpr int64_t kBlockValues = 1 << 15;

// Whole rows, and a power of two of them, so that reads of strips and slabs tend to line up.
int64_t BlockValues(const StoredTensor& tensor, ValueType type) {
  if (type == ValueType::kByte || tensor.shape.size() < 2 || tensor.shape.back() > kMaxWidth) {
    return kBlockValues;
  }
  const int64_t columns = tensor.shape.back();
  return columns * std::bit_floor<uint64_t>(std::max<int64_t>(kBlockValues / columns, 1));
}

// Left as they are, these would pass for the weights with other tools, or stay large.
bool GoesInContainer(const std::string& name) {
  return name.ends_with(".safetensors") || name.ends_with(".safetensors.index.json");
}

absl::Status CheckName(const fs::path& source, const std::string& name) {
  if (StaysInFolder(name) && ValidUtf8Prefix(name) == name.size()) return absl::OkStatus();
  return errors::Unsupported(source.string(), ": cannot pack ", Printable(name),
                             ": a name must be UTF-8 of up to 255 bytes, with no control "
                             "character, and be one that this system can write");
}

class Planner {
 public:
  Planner(const fs::path& source, const Checkpoint& checkpoint, const PackOptions& options)
      : source_(source), checkpoint_(checkpoint), options_(options), plan_{FolderWatch(source)} {
    plan_.manifest.parameters = CountParameters(checkpoint.spec());
  }

  // Each shard has a container, the last of which also takes the index. One more takes any others.
  absl::StatusOr<Plan> Make(const FileNames& shards) && {
    // These two are the bookkeeping of git and of `hf download`.
    GLYD_ASSIGN_OR_RETURN(plan_.source_files, ListFiles(source_, {".git", ".cache"}));
    plan_.source_files.insert(shards.begin(), shards.end());
    for (const std::string& name : plan_.source_files) {
      GLYD_RETURN_IF_ERROR(CheckName(source_, name));
      plan_.watch.Add(name);
      GLYD_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(source_ / name));
      plan_.total_bytes += file.size();
    }
    for (const std::string& name : shards) {
      plan_.manifest.containers.emplace_back();
      GLYD_RETURN_IF_ERROR(AddFile(name, /*weights=*/true));
    }
    if (plan_.source_files.contains(kIndexFile)) GLYD_RETURN_IF_ERROR(AddFile(kIndexFile, false));
    for (const std::string& name : plan_.source_files) {
      if (shards.contains(name) || name == kIndexFile) continue;
      if (GoesInContainer(name)) {
        plan_.manifest.containers.resize(shards.size() + 1);
        GLYD_RETURN_IF_ERROR(AddFile(name, /*weights=*/false));
      } else {
        plan_.manifest.copies.push_back({name});
      }
    }
    return std::move(plan_);
  }

 private:
  absl::Status AddFile(const std::string& name, bool weights) {
    GLYD_ASSIGN_OR_RETURN(InputFile input, InputFile::Open(source_ / name));
    const Shard& file = *plan_.inputs.emplace_back(std::make_unique<InputFile>(std::move(input)));
    plan_.manifest.files.push_back({name, weights});
    absl::StatusOr<std::vector<StoredTensor>> tensors = ReadSafetensorsHeader(file);
    if (!tensors.ok() && weights) return tensors.status();
    if (!tensors.ok()) tensors = std::vector<StoredTensor>();

    const int64_t header = tensors->empty() ? file.size() : tensors->front().offset;
    GLYD_RETURN_IF_ERROR(AddPart({.name = name, .bytes = header}, {&file, 0, false}));
    for (const StoredTensor& tensor : *tensors) {
      const bool weight = weights && checkpoint_.HoldsWeights(tensor.name);
      GLYD_RETURN_IF_ERROR(AddPart(tensor, {&file, tensor.offset, weight}));
    }
    return absl::OkStatus();
  }

  absl::Status AddPart(const StoredTensor& tensor, const Origin& origin) {
    constexpr int64_t kSampleBytes = 4096;
    if (tensor.bytes == 0) return absl::OkStatus();
    Manifest& manifest = plan_.manifest;
    const ValueType type = TypeNamed(tensor.dtype);
    const int number = static_cast<int>(manifest.parts.size());
    std::vector<uint8_t> sample(std::min(kSampleBytes, tensor.bytes));
    GLYD_RETURN_IF_ERROR(origin.file->Read(origin.offset, std::ssize(sample), sample.data()));
    const auto key = std::tuple(type, tensor.bytes, Checksum(sample.data(), sample.size()));
    if (const int twin = lookalikes_.emplace(key, number).first->second; twin != number) {
      GLYD_ASSIGN_OR_RETURN(const bool same, AreSame(plan_.origins[twin], origin, tensor.bytes));
      if (same) {
        plan_.origins[twin].weight |= origin.weight;
        plan_.duplicate_bytes += tensor.bytes;
        manifest.files.back().parts.push_back(twin);
        return absl::OkStatus();
      }
    }
    // The number keeps names apart, and keeps other tools from taking a part for its tensor.
    manifest.parts.push_back({.name = absl::StrCat(tensor.name, "#", number),
                              .container = static_cast<int>(manifest.containers.size()) - 1,
                              .type = type,
                              .values = tensor.bytes / BytesPerValue(type),
                              .block_values = BlockValues(tensor, type)});
    plan_.origins.push_back(origin);
    manifest.files.back().parts.push_back(number);
    return absl::OkStatus();
  }

  absl::StatusOr<bool> AreSame(const Origin& a, const Origin& b, int64_t bytes) const {
    constexpr int64_t kPieceBytes = 1 << 20;
    std::string left;
    std::string right;
    for (int64_t done = 0; done < bytes && left == right; done += kPieceBytes) {
      left.resize(std::min(kPieceBytes, bytes - done));
      right.resize(left.size());
      GLYD_RETURN_IF_ERROR(a.file->Read(a.offset + done, std::ssize(left), left.data()));
      GLYD_RETURN_IF_ERROR(b.file->Read(b.offset + done, std::ssize(right), right.data()));
      if (options_.progress) GLYD_RETURN_IF_ERROR(options_.progress(0, plan_.total_bytes));
    }
    return left == right;
  }

  const fs::path& source_;
  const Checkpoint& checkpoint_;
  const PackOptions& options_;
  std::map<std::tuple<ValueType, int64_t, uint64_t>, int> lookalikes_;
  Plan plan_;
};

}  // namespace

absl::StatusOr<Plan> PlanPacking(const fs::path& source, const PackOptions& options) {
  // Values that would need rounding are refused when they are met, with other advice.
  GLYD_ASSIGN_OR_RETURN(const auto checkpoint, Checkpoint::Open(source, {.round_to_bf16 = true}));
  GLYD_ASSIGN_OR_RETURN(const FileNames shards, FindShardNames(source));
  GLYD_ASSIGN_OR_RETURN(Plan plan, Planner(source, *checkpoint, options).Make(shards));
  // So the files that the plan watches are those that were found sound.
  GLYD_RETURN_IF_ERROR(checkpoint->CheckUnchanged());
  return plan;
}

}  // namespace glyd::packed
