// A sequence as a file, in the format of docs/saved-sequences.md.
#pragma once

#include <filesystem>
#include <memory>

#include "core/model/sequence.h"

namespace glyd {

absl::Status SaveSequence(Sequence& sequence, const std::filesystem::path& path,
                          const CallOptions& options);

absl::StatusOr<std::shared_ptr<Sequence>> RestoreSequence(std::shared_ptr<Model> model,
                                                          const std::filesystem::path& path,
                                                          const CallOptions& options);

}  // namespace glyd
