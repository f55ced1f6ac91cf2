#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "core/checkpoint/packed_folder.h"
#include "core/files/json_field.h"
#include "core/files/json_writer.h"
#include "core/packing/packing.h"
#include "core/packing/part_writer.h"
#include "core/packing/plan.h"

namespace glyd::packed {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLengthBytes = sizeof(uint64_t);
constexpr char kHeaderStart[] = R"({"__metadata__":{"format":"glyd-packed"})";

std::string HeaderEntry(const Part& part, int64_t start, int64_t end) {
  JsonObject entry = JsonObject().Text("dtype", "U8").Ints("shape", std::vector{end - start});
  entry.Ints("data_offsets", std::vector{start, end});
  return absl::StrCat(",", QuoteJson(part.name, {.short_escapes = false}), ":", entry.str());
}

// The header is written last, so it gets the room that the largest sizes would need.
int64_t HeaderRoom(const Manifest& manifest, int container) {
  int64_t bytes = kLengthBytes + std::strlen(kHeaderStart) + 1;
  int64_t end = 0;
  for (const Part& part : manifest.parts) {
    if (part.container != container) continue;
    const int64_t start = end;
    end += part.source_bytes() + part.blocks() * (1 + int64_t{sizeof(BlockEntry)});
    bytes += std::ssize(HeaderEntry(part, start, end));
  }
  return RoundUp(bytes, kLengthBytes);
}

absl::Status CheckReadable(const fs::path& source, int64_t json_bytes) {
  if (json_bytes <= kMaxCheckpointJsonBytes) return absl::OkStatus();
  return errors::PastLimit(source.string(), ": the list of its tensors takes ", json_bytes,
                           " bytes, over the limit of ", kMaxCheckpointJsonBytes);
}

absl::Status WriteContainer(Plan& plan, int container, PartWriter& writer, const OutputFile& out) {
  const int64_t room = HeaderRoom(plan.manifest, container);
  std::string header = std::string(kLengthBytes, '\0') + kHeaderStart;
  int64_t end = room;
  for (size_t index = 0; index < plan.origins.size(); ++index) {
    Part& part = plan.manifest.parts[index];
    if (part.container != container) continue;
    const int64_t start = end;
    GLYD_ASSIGN_OR_RETURN(end, writer.Write(plan.origins[index], part, out, start));
    header += HeaderEntry(part, start - room, end - room);
  }
  header += '}';
  header.resize(room, ' ');
  const uint64_t length = room - kLengthBytes;
  std::memcpy(header.data(), &length, kLengthBytes);
  plan.manifest.containers[container] = {end, Checksum(header.data(), header.size())};
  return out.Write(0, room, header.data());
}

absl::StatusOr<bool> IsContainer(const fs::path& path) {
  GLYD_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  std::string start(std::strlen(kHeaderStart), '\0');
  if (file.size() < kLengthBytes + std::ssize(start)) return false;
  GLYD_RETURN_IF_ERROR(file.Read(kLengthBytes, std::ssize(start), start.data()));
  return start == kHeaderStart;
}

// Any packed model, and one like this whose manifest is damaged. A copied file must be as it was
// packed, or as it is in the source now; otherwise it holds somebody's edits.
EarlierResult EarlierPacking(const fs::path& source, const fs::path& folder, const Plan& plan,
                             Job& job) {
  const absl::StatusOr<Manifest> manifest = ReadManifest(folder);
  EarlierResult earlier{kManifestName, StoredFiles(manifest.ok() ? *manifest : plan.manifest)};
  earlier.is_unchanged = [&, copies = manifest.ok() ? manifest->copies : std::vector<CopiedFile>()](
                             const std::string& name) -> absl::StatusOr<bool> {
    if (name == kManifestName) return true;
    if (name.ends_with(".safetensors")) return IsContainer(folder / name);
    const auto copy = std::ranges::find(copies, name, &CopiedFile::name);
    if (copy != copies.end()) {
      GLYD_ASSIGN_OR_RETURN(const bool as_packed, MatchesCopy(folder, *copy, job));
      if (as_packed) return true;
    }
    if (!plan.source_files.contains(name)) return false;
    GLYD_ASSIGN_OR_RETURN(const CopiedFile in_source, DescribeCopy(source, name));
    return MatchesCopy(folder, in_source, job);
  };
  return earlier;
}

// By container, the source files that have a part in it.
std::vector<FileNames> SourcesOfContainers(const Manifest& manifest) {
  std::vector<FileNames> sources(manifest.containers.size());
  for (const PackedFile& file : manifest.files) {
    for (const int part : file.parts) sources[manifest.parts[part].container].insert(file.name);
  }
  return sources;
}

}  // namespace

absl::StatusOr<PackFacts> Pack(const fs::path& source, const fs::path& folder,
                               const PackOptions& options) {
  if (IsPacked(source)) return errors::BadArgument(source.string(), ": already packed");
  GLYD_ASSIGN_OR_RETURN(Plan plan, PlanPacking(source, options));
  Manifest& manifest = plan.manifest;
  GLYD_ASSIGN_OR_RETURN(const auto pool, cpu::ThreadPool::Start(options.threads));
  Job job(options, *pool, plan.total_bytes);
  GLYD_ASSIGN_OR_RETURN(const auto destination,
                        Destination::Open(folder, source, plan.source_files, options.overwrite,
                                          EarlierPacking(source, folder, plan, job)));
  GLYD_RETURN_IF_ERROR(job.Advance(plan.duplicate_bytes));
  PartWriter writer(job);
  const std::vector<FileNames> sources = SourcesOfContainers(manifest);
  for (int container = 0; container < std::ssize(manifest.containers); ++container) {
    GLYD_RETURN_IF_ERROR(CheckReadable(source, HeaderRoom(manifest, container)));
    GLYD_RETURN_IF_ERROR(destination->Write(
        ContainerName(container), sources[container],
        [&](const OutputFile& out) { return WriteContainer(plan, container, writer, out); }));
  }
  for (CopiedFile& copy : manifest.copies) {
    GLYD_RETURN_IF_ERROR(destination->Copy(copy.name, job, [&](const Visit& write) -> absl::Status {
      GLYD_ASSIGN_OR_RETURN(copy, DescribeCopy(source, copy.name, write));
      return absl::OkStatus();
    }));
  }

  // Last, so that what a killed process leaves does not load.
  const std::string text = WriteManifest(manifest);
  GLYD_RETURN_IF_ERROR(CheckReadable(source, std::ssize(text)));
  FileNames described;
  for (const PackedFile& file : manifest.files) described.insert(file.name);
  GLYD_RETURN_IF_ERROR(destination->Write(kManifestName, described, [&](const OutputFile& out) {
    return out.Write(0, std::ssize(text), text.data());
  }));
  PackFacts facts = FactsOf(manifest);
  facts.entropy = writer.entropy();
  GLYD_RETURN_IF_ERROR(plan.watch.Check());
  GLYD_RETURN_IF_ERROR(destination->Commit());
  return facts;
}

}  // namespace glyd::packed
