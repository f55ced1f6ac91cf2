// The folder that packing or unpacking writes, and the rules on what it may replace.
#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>

#include "core/checkpoint/shard.h"
#include "core/packed/job.h"
#include "kernels/support/os_output.h"

namespace glyd::packed {

// Paths inside a folder, with / between their parts.
using FileNames = std::set<std::string>;

// Every file under `folder`, following links. Entries of `folder` named in `skipped` are left out.
absl::StatusOr<FileNames> ListFiles(const std::filesystem::path& folder,
                                    const FileNames& skipped = {});

// The files of a folder with this manifest.
FileNames StoredFiles(const Manifest& manifest);

// What counts as an earlier result, which alone may be overwritten.
struct EarlierResult {
  const char* sign;  // a file that it has
  FileNames files;   // and all that it may have
};

class Destination {
 public:
  // Refuses a folder that overlaps `source` or that one of `source_files` leads into.
  static absl::StatusOr<std::unique_ptr<Destination>> Open(const std::filesystem::path& folder,
                                                           const std::filesystem::path& source,
                                                           const FileNames& source_files,
                                                           bool overwrite, EarlierResult earlier);

  absl::StatusOr<OutputFile> Create(const std::string& name) const;

  // A new file of the pieces that `read` shows, which count as progress.
  absl::Status Copy(const std::string& name, Job& job,
                    absl::FunctionRef<absl::Status(const Visit&)> read) const;

  absl::Status Commit();

 private:
  Destination(const std::filesystem::path& path, bool overwrite, EarlierResult earlier)
      : path_(path), folder_(path), overwrite_(overwrite), earlier_(std::move(earlier)) {}

  // Whether there is a folder to replace, or why what is there must stay.
  absl::StatusOr<bool> FindWhatToReplace() const;

  const std::filesystem::path path_;
  AtomicFolder folder_;
  const bool overwrite_;
  const EarlierResult earlier_;
};

}  // namespace glyd::packed
