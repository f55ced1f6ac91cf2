// The files that a packed folder holds as they were: the config, the tokenizer and the like.
#pragma once

#include <filesystem>
#include <string>

#include "core/checkpoint/manifest.h"
#include "core/files/shard.h"

namespace glyd::packed {

// Reads the file, showing each piece to `visit`.
absl::StatusOr<CopiedFile> DescribeCopy(const std::filesystem::path& folder,
                                        const std::string& name, const Visit& visit = {});

// The same, and fails at the end if the file is not the one that was packed.
absl::Status CheckCopy(const std::filesystem::path& folder, const CopiedFile& copy,
                       const Visit& visit = {});

}  // namespace glyd::packed
