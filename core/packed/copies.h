// The files that a packed folder holds as they were: the config, the tokenizer and the like.
#pragma once

#include <filesystem>
#include <string>

#include "core/checkpoint/shard.h"
#include "core/packed/job.h"
#include "core/packed/manifest.h"

namespace glyd::packed {

// Reads the file, showing each piece to `visit`.
absl::StatusOr<CopiedFile> DescribeCopy(const std::filesystem::path& folder,
                                        const std::string& name, const Visit& visit = {});

// The same, and fails at the end if the file is not the one that was packed.
absl::Status CheckCopy(const std::filesystem::path& folder, const CopiedFile& copy,
                       const Visit& visit = {});

// Whether the file is the one that was packed. It fails only if the job is cancelled, or the file
// cannot be read.
absl::StatusOr<bool> MatchesCopy(const std::filesystem::path& folder, const CopiedFile& copy,
                                 Job& job);

}  // namespace glyd::packed
