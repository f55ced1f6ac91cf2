#include <algorithm>
#include <vector>

#include "core/packed/copies.h"
#include "core/packed/destination.h"
#include "core/packed/packed_folder.h"
#include "core/packed/packing.h"

namespace glyd::packed {
namespace {

namespace fs = std::filesystem;

constexpr char kConfigName[] = "config.json";

absl::Status WriteRestored(const Shard& file, const OutputFile& out, Job& job) {
  constexpr int64_t kTaskBytes = 1 << 20;
  constexpr int64_t kRoundBytes = 32 * kTaskBytes;
  for (int64_t round = 0; round < file.size(); round += kRoundBytes) {
    const int64_t bytes = std::min(kRoundBytes, file.size() - round);
    GLYD_RETURN_IF_ERROR(job.Run(static_cast<int>(CeilDiv(bytes, kTaskBytes)), [&](int task) {
      const int64_t start = round + task * kTaskBytes;
      return ReadThrough(file, start, std::min(kTaskBytes, file.size() - start),
                         [&](int64_t done, absl::Span<const uint8_t> piece) {
                           return out.Write(start + done, std::ssize(piece), piece.data());
                         });
    }));
    GLYD_RETURN_IF_ERROR(job.Advance(bytes));
  }
  return out.Flush();
}

}  // namespace

absl::StatusOr<PackFacts> Unpack(const fs::path& source, const fs::path& folder,
                                 const PackOptions& options) {
  if (!IsPacked(source)) {
    return absl::NotFoundError(source.string() + ": not a packed model: it has no " +
                               kManifestName);
  }
  GLYD_ASSIGN_OR_RETURN(const auto packed, PackedFolder::Open(source));
  const Manifest& manifest = packed->manifest();
  EarlierResult earlier{kConfigName};
  int64_t total = 0;
  for (const PackedFile& file : manifest.files) {
    earlier.files.insert(file.name);
    total += manifest.SourceBytes(file);
  }
  for (const CopiedFile& copy : manifest.copies) {
    earlier.files.insert(copy.name);
    total += copy.bytes;
  }
  GLYD_ASSIGN_OR_RETURN(const auto destination,
                        Destination::Open(folder, source, StoredFiles(manifest), options.overwrite,
                                          std::move(earlier)));
  Job job(options, total);
  GLYD_RETURN_IF_ERROR(job.Advance(0));
  for (const PackedFile& file : manifest.files) {
    GLYD_ASSIGN_OR_RETURN(const OutputFile out, destination->Create(file.name));
    GLYD_RETURN_IF_ERROR(WriteRestored(*packed->Restore(file), out, job));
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
