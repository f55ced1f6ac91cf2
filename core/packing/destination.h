// The folder that packing or unpacking writes, and the rules on what it may replace.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "core/files/folder_watch.h"
#include "core/files/os_output.h"
#include "core/files/shard.h"
#include "core/packing/job.h"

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

  // Whether its contents prove that one of those files is Glyd's own work.
  std::function<absl::StatusOr<bool>(const std::string& name)> is_unchanged;
};

class Destination {
 public:
  // Refuses a folder that overlaps `source` or that one of `source_files` leads into.
  static absl::StatusOr<std::unique_ptr<Destination>> Open(const std::filesystem::path& folder,
                                                           const std::filesystem::path& source,
                                                           const FileNames& source_files,
                                                           bool overwrite, EarlierResult earlier);

  // A new file, which admits nobody who cannot read all the files of the source that it is made of.
  // It is open only during `fill`, because Windows does not move a folder that has an open file.
  absl::Status Write(const std::string& name, const FileNames& made_of,
                     absl::FunctionRef<absl::Status(const OutputFile&)> fill) const;

  // A copy of a file of the source, from the pieces that `read` shows, which count as progress.
  absl::Status Copy(const std::string& name, Job& job,
                    absl::FunctionRef<absl::Status(const Visit&)> read) const;

  absl::Status Commit();

 private:
  Destination(const std::filesystem::path& path, std::filesystem::path source, bool overwrite,
              EarlierResult earlier)
      : path_(path),
        source_(std::move(source)),
        folder_(path),
        overwrite_(overwrite),
        earlier_(std::move(earlier)) {}

  // Whether there is a folder to replace, or why what is there must stay.
  absl::StatusOr<bool> FindWhatToReplace();
  absl::Status ProveEarlierResult();

  const std::filesystem::path path_;
  const std::filesystem::path source_;
  AtomicFolder folder_;
  const bool overwrite_;
  const EarlierResult earlier_;

  // The files that have been found unchanged, so that they need not be read again.
  FileNames proven_;
  std::optional<FolderWatch> proven_watch_;
};

}  // namespace glyd::packed
