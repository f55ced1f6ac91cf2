#include "core/packed/destination.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/checkpoint/json_field.h"
#include "core/checkpoint/locate.h"

namespace glyd::packed {
namespace {

namespace fs = std::filesystem;

// Absolute, with no link, dot or final slash.
absl::StatusOr<fs::path> Resolve(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  const fs::path resolved = error ? absolute : fs::weakly_canonical(absolute, error);
  if (error) return absl::PermissionDeniedError(path.string() + ": " + error.message());
  return WithoutFinalSlash(resolved);
}

// By identity, since one folder may go by two names.
bool Holds(const fs::path& folder, fs::path path) {
  for (std::error_code ignored;; path = path.parent_path()) {
    if (fs::equivalent(folder, path, ignored)) return true;
    if (!path.has_relative_path()) return false;
  }
}

absl::Status Refuse(const fs::path& path, const std::string& reason) {
  return absl::PermissionDeniedError(absl::StrCat(path.string(), ": ", reason));
}

absl::Status CheckApart(const fs::path& written, const fs::path& source, const FileNames& files) {
  std::error_code ignored;
  bool overlap = Holds(source, written);
  if (fs::exists(written, ignored)) {
    GLYD_ASSIGN_OR_RETURN(const fs::path folder, Resolve(source));
    overlap |= Holds(written, folder);
    for (const std::string& name : files) {
      GLYD_ASSIGN_OR_RETURN(const fs::path file, Resolve(source / name));
      overlap |= Holds(written, file);
    }
  }
  if (!overlap) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(written.string(), ": it overlaps the source, ",
                                                 source.string(), "; name another folder"));
}

}  // namespace

absl::StatusOr<FileNames> ListFiles(const fs::path& folder, const FileNames& skipped) {
  FileNames files;
  std::vector<std::string> prefixes = {""};
  for (size_t next = 0; next < prefixes.size(); ++next) {
    const std::string prefix = prefixes[next];
    const fs::path inner = WithoutFinalSlash(folder / prefix);
    GLYD_RETURN_IF_ERROR(CheckListable(inner));
    for (const fs::path& entry : ListFolder(inner)) {
      const std::string name = prefix + entry.filename().string();
      if (skipped.contains(name)) continue;
      if (std::error_code ignored; fs::is_directory(entry, ignored)) {
        prefixes.push_back(name + "/");
      } else {
        files.insert(name);
      }
    }
    if (files.size() + prefixes.size() > kMaxFiles) {
      return absl::FailedPreconditionError(
          absl::StrCat(folder.string(), ": it holds more files than the limit of ", kMaxFiles));
    }
  }
  return files;
}

FileNames StoredFiles(const Manifest& manifest) {
  FileNames names = {kManifestName};
  for (size_t i = 0; i < manifest.containers.size(); ++i) names.insert(ContainerName(i));
  for (const CopiedFile& copy : manifest.copies) names.insert(copy.name);
  return names;
}

absl::StatusOr<std::unique_ptr<Destination>> Destination::Open(const fs::path& folder,
                                                               const fs::path& source,
                                                               const FileNames& source_files,
                                                               bool overwrite,
                                                               EarlierResult earlier) {
  if (folder.empty()) return absl::InvalidArgumentError("the folder to write has no name");
  GLYD_ASSIGN_OR_RETURN(const fs::path path, Resolve(folder));
  std::unique_ptr<Destination> opened(new Destination(path, overwrite, std::move(earlier)));
  GLYD_RETURN_IF_ERROR(CheckApart(path, source, source_files));
  GLYD_RETURN_IF_ERROR(CheckApart(opened->folder_.workplace(), source, source_files));
  GLYD_RETURN_IF_ERROR(opened->FindWhatToReplace().status());
  // Whoever works there would be left in a folder that is gone.
  if (std::error_code ignored; fs::equivalent(path, ".", ignored)) {
    return Refuse(path, "the current folder cannot be replaced; name one inside it");
  }
  GLYD_RETURN_IF_ERROR(opened->folder_.Open());
  return opened;
}

absl::StatusOr<bool> Destination::FindWhatToReplace() const {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path_, ignored);
  if (!fs::exists(status)) return false;
  if (!fs::is_directory(status)) return Refuse(path_, "it exists, and is not a folder");
  GLYD_RETURN_IF_ERROR(CheckListable(path_));
  if (ListFolder(path_).empty()) return false;
  if (!overwrite_) {
    return Refuse(path_,
                  "it exists and is not empty; to replace an earlier result, pass --overwrite or "
                  "set the option overwrite");
  }
  const std::string kept = "it is not an earlier result, so it is not overwritten: it has ";
  if (!fs::exists(path_ / earlier_.sign, ignored))
    return Refuse(path_, kept + "no " + earlier_.sign);
  GLYD_ASSIGN_OR_RETURN(const FileNames files, ListFiles(path_));
  for (const std::string& name : files) {
    if (!earlier_.files.contains(name)) return Refuse(path_, kept + Printable(name));
  }
  return true;
}

absl::StatusOr<OutputFile> Destination::Create(const std::string& name) const {
  return OutputFile::Create(folder_.draft() / name);
}

absl::Status Destination::Copy(const std::string& name, Job& job,
                               absl::FunctionRef<absl::Status(const Visit&)> read) const {
  GLYD_ASSIGN_OR_RETURN(const OutputFile file, Create(name));
  GLYD_RETURN_IF_ERROR(read([&](int64_t done, absl::Span<const uint8_t> piece) {
    GLYD_RETURN_IF_ERROR(file.Write(done, std::ssize(piece), piece.data()));
    return job.Advance(std::ssize(piece));
  }));
  return file.Flush();
}

absl::Status Destination::Commit() {
  // Again, for files may have come in the meantime.
  GLYD_ASSIGN_OR_RETURN(const bool replace, FindWhatToReplace());
  return folder_.Commit(replace);
}

}  // namespace glyd::packed
