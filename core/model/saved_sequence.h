// A sequence as a file, in the format of docs/saved-sequences.md.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/model/sequence.h"

namespace glyd {

absl::Status SaveSequence(Sequence& sequence, const std::filesystem::path& path,
                          const CallOptions& options);

absl::StatusOr<std::shared_ptr<Sequence>> RestoreSequence(const std::shared_ptr<Model>& model,
                                                          const std::filesystem::path& path,
                                                          const CallOptions& options);

// The same file with a chat request in it, which holds the conversation's messages.
absl::Status SaveChat(Sequence& sequence, std::string_view request,
                      const std::filesystem::path& path, const CallOptions& options);

struct SavedChat {
  std::string request;
  std::shared_ptr<Sequence> sequence;  // empty if the file's is of no use to this model
};

absl::StatusOr<SavedChat> RestoreChat(const std::shared_ptr<Model>& model,
                                      const std::filesystem::path& path,
                                      const CallOptions& options);

}  // namespace glyd
