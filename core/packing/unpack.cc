#include <algorithm>
#include <atomic>
#include <vector>

#include "core/checkpoint/packed_folder.h"
#include "core/packing/destination.h"
#include "core/packing/packing.h"

namespace glyd::packed {
namespace {

namespace fs = std::filesystem;

constexpr char kConfigName[] = "config.json";

constexpr int64_t kTaskBytes = 1 << 20;
constexpr int64_t kRoundBytes = 32 * kTaskBytes;

// Shows `visit` the round of bytes that starts at `round`, with their offsets, on several threads.
absl::Status ReadRound(const Shard& file, int64_t round, const Job& job, const Visit& visit) {
  const int64_t bytes = std::min(kRoundBytes, file.size() - round);
  return job.pool().TryRun(static_cast<int>(CeilDiv(bytes, kTaskBytes)), [&](int task) {
    const int64_t start = round + task * kTaskBytes;
    return ReadThrough(
        file, start, std::min(kTaskBytes, file.size() - start),
        [&](int64_t done, absl::Span<const uint8_t> piece) { return visit(start + done, piece); });
  });
}

absl::Status WriteRestored(const Shard& file, const OutputFile& out, Job& job) {
  const Visit write = [&](int64_t offset, absl::Span<const uint8_t> piece) {
    return out.Write(offset, std::ssize(piece), piece.data());
  };
  for (int64_t round = 0; round < file.size(); round += kRoundBytes) {
    GLYD_RETURN_IF_ERROR(ReadRound(file, round, job, write));
    GLYD_RETURN_IF_ERROR(job.Advance(std::min(kRoundBytes, file.size() - round)));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> MatchesRestored(const fs::path& path, const Shard& file, Job& job) {
  GLYD_ASSIGN_OR_RETURN(const InputFile found, InputFile::Open(path));
  std::atomic<bool> same = found.size() == file.size();
  const Visit compare = [&](int64_t offset, absl::Span<const uint8_t> piece) {
    std::vector<uint8_t> bytes(piece.size());
    GLYD_RETURN_IF_ERROR(found.Read(offset, std::ssize(bytes), bytes.data()));
    if (!std::equal(piece.begin(), piece.end(), bytes.begin())) same = false;
    return absl::OkStatus();
  };
  for (int64_t round = 0; round < file.size() && same; round += kRoundBytes) {
    GLYD_RETURN_IF_ERROR(ReadRound(file, round, job, compare));
    GLYD_RETURN_IF_ERROR(job.Advance(0));
  }
  return same.load();
}

// An unpacked folder bears no mark, so only the same bytes prove that it is one.
EarlierResult EarlierUnpacking(const PackedFolder& packed, const fs::path& folder, Job& job) {
  EarlierResult earlier{kConfigName};
  for (const PackedFile& file : packed.manifest().files) earlier.files.insert(file.name);
  for (const CopiedFile& copy : packed.manifest().copies) earlier.files.insert(copy.name);
  earlier.is_unchanged = [&](const std::string& name) -> absl::StatusOr<bool> {
    for (const PackedFile& file : packed.manifest().files) {
      if (file.name == name) return MatchesRestored(folder / name, *packed.Restore(file), job);
    }
    for (const CopiedFile& copy : packed.manifest().copies) {
      if (copy.name == name) return MatchesCopy(folder, copy, job);
    }
    return false;
  };
  return earlier;
}

FileNames ContainersOf(const Manifest& manifest, const PackedFile& file) {
  FileNames names;
  for (const int part : file.parts) names.insert(ContainerName(manifest.parts[part].container));
  return names;
}

}  // namespace

absl::StatusOr<PackFacts> Unpack(const fs::path& source, const fs::path& folder,
                                 const PackOptions& options) {
  if (!IsPacked(source)) {
    return errors::NotFound(source.string(), ": not a packed model: it has no ", kManifestName);
  }
  GLYD_ASSIGN_OR_RETURN(const auto packed, PackedFolder::Open(source));
  const Manifest& manifest = packed->manifest();
  int64_t total = 0;
  for (const PackedFile& file : manifest.files) total += manifest.SourceBytes(file);
  for (const CopiedFile& copy : manifest.copies) total += copy.bytes;
  GLYD_ASSIGN_OR_RETURN(const auto pool, cpu::ThreadPool::Start(options.threads));
  Job job(options, *pool, total);
  GLYD_ASSIGN_OR_RETURN(const auto destination,
                        Destination::Open(folder, source, StoredFiles(manifest), options.overwrite,
                                          EarlierUnpacking(*packed, folder, job)));
  GLYD_RETURN_IF_ERROR(job.Advance(0));
  for (const PackedFile& file : manifest.files) {
    GLYD_RETURN_IF_ERROR(destination->Write(
        file.name, ContainersOf(manifest, file),
        [&](const OutputFile& out) { return WriteRestored(*packed->Restore(file), out, job); }));
  }
  // The config comes last, so that what a killed process leaves does not load.
  for (const bool config : {false, true}) {
    for (const CopiedFile& copy : manifest.copies) {
      if ((copy.name == kConfigName) != config) continue;
      GLYD_RETURN_IF_ERROR(destination->Copy(
          copy.name, job, [&](const Visit& write) { return CheckCopy(source, copy, write); }));
    }
  }
  const PackFacts facts = FactsOf(manifest);
  GLYD_RETURN_IF_ERROR(destination->Commit());
  return facts;
}

}  // namespace glyd::packed
