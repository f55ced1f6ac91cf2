#include "core/packing/destination.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "core/checkpoint/locate.h"
#include "core/files/json_field.h"
#include "core/files/os_paths.h"

namespace glyd::packed {
namespace {

namespace fs = std::filesystem;

// Absolute, with no link, dot or final slash.
absl::StatusOr<fs::path> Resolve(const fs::path& path) {
  GLYD_ASSIGN_OR_RETURN(const fs::path resolved, Resolved(path));
  return WithoutFinalSlash(resolved);
}

// By identity, since one folder may go by two names.
bool Holds(const fs::path& folder, fs::path path) {
  for (;; path = path.parent_path()) {
    if (AreSameFile(folder, path)) return true;
    if (!path.has_relative_path()) return false;
  }
}

absl::Status Refuse(const fs::path& path, const std::string& reason) {
  return errors::FileRefused(path.string(), ": ", reason);
}

absl::Status CheckApart(const fs::path& written, const fs::path& source, const FileNames& files) {
  bool overlap = Holds(source, written);
  if (Exists(written)) {
    GLYD_ASSIGN_OR_RETURN(const fs::path folder, Resolve(source));
    overlap |= Holds(written, folder);
    for (const std::string& name : files) {
      GLYD_ASSIGN_OR_RETURN(const fs::path file, Resolve(source / name));
      overlap |= Holds(written, file);
    }
  }
  if (!overlap) return absl::OkStatus();
  return errors::BadArgument(written.string(), ": it overlaps the source, ", source.string(),
                             "; name another folder");
}

// Whoever may read the file and can reach it from `source`, through its folders and links.
absl::StatusOr<Access> ReadersOf(const fs::path& source, const std::string& name) {
  GLYD_ASSIGN_OR_RETURN(const fs::path file, Resolve(source / name));
  Access access = Access::Of(file);
  for (fs::path folder = file.parent_path(); !Holds(folder, source) && folder.has_relative_path();
       folder = folder.parent_path()) {
    access = access.Inside(folder);
  }
  return access;
}

// A snapshot stands for a commit, whether it holds links or, on some file systems, files.
bool IsInHubCache(fs::path path) {
  for (; path.has_relative_path(); path = path.parent_path()) {
    if (path.parent_path().filename().string().starts_with("models--") &&
        path.filename().string() == "snapshots") {
      return true;
    }
  }
  return false;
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
      if (IsFolder(entry)) {
        prefixes.push_back(name + "/");
      } else {
        files.insert(name);
      }
    }
    if (files.size() + prefixes.size() > kMaxFiles) {
      return errors::PastLimit(folder.string(), ": it holds more files than the limit of ",
                               kMaxFiles);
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
  if (folder.empty()) return errors::BadArgument("the folder to write has no name");
  GLYD_ASSIGN_OR_RETURN(const fs::path path, Resolve(folder));
  GLYD_ASSIGN_OR_RETURN(const fs::path whole_source, Resolve(source));
  std::unique_ptr<Destination> opened(
      new Destination(path, whole_source, overwrite, std::move(earlier)));
  GLYD_RETURN_IF_ERROR(CheckApart(path, source, source_files));
  GLYD_RETURN_IF_ERROR(CheckApart(opened->folder_.workplace(), source, source_files));
  GLYD_RETURN_IF_ERROR(opened->FindWhatToReplace().status());
  // Whoever works there would be left in a folder that is gone.
  if (AreSameFile(path, ".")) {
    return Refuse(path, "the current folder cannot be replaced; name one inside it");
  }
  GLYD_RETURN_IF_ERROR(opened->folder_.Open());
  return opened;
}

absl::StatusOr<bool> Destination::FindWhatToReplace() {
  if (!IsPresent(path_)) return false;
  if (IsLink(path_) || !IsFolder(path_)) return Refuse(path_, "it exists, and is not a folder");
  GLYD_RETURN_IF_ERROR(CheckListable(path_));
  if (ListFolder(path_).empty()) return false;
  if (!overwrite_) {
    return Refuse(path_,
                  "it exists and is not empty; to replace an earlier result, pass --overwrite or "
                  "set the option overwrite");
  }
  GLYD_RETURN_IF_ERROR(ProveEarlierResult());
  return true;
}

absl::Status Destination::ProveEarlierResult() {
  const auto keep = [&](const std::string& reason) {
    return Refuse(path_,
                  absl::StrCat("it is not an earlier result, so it is not overwritten: ", reason,
                               "; name another folder, or remove this one yourself"));
  };
  if (IsInHubCache(path_)) return keep("it is in the Hugging Face cache");
  if (!Exists(path_ / earlier_.sign)) {
    return keep(absl::StrCat("it has no ", earlier_.sign));
  }
  GLYD_ASSIGN_OR_RETURN(FileNames files, ListFiles(path_));
  for (const std::string& name : files) {
    if (!earlier_.files.contains(name)) return keep("it has " + Printable(name));
    if (Resolved(path_ / name).value_or(fs::path()) != path_ / name || IsLink(path_ / name)) {
      return keep(Printable(name) + " is a link");
    }
  }
  if (proven_watch_ && files == proven_ && proven_watch_->Check().ok()) return absl::OkStatus();

  FolderWatch watch(path_);
  for (const std::string& name : files) {
    watch.Add(name);
    GLYD_ASSIGN_OR_RETURN(const bool unchanged, earlier_.is_unchanged(name));
    if (!unchanged) return keep(Printable(name) + " has other contents");
  }
  proven_ = std::move(files);
  proven_watch_ = std::move(watch);
  return proven_watch_->Check();
}

// Nobody else can enter the workplace, so permissions may be set after a file is made.
absl::Status Destination::Write(const std::string& name, const FileNames& made_of,
                                absl::FunctionRef<absl::Status(const OutputFile&)> fill) const {
  GLYD_ASSIGN_OR_RETURN(const OutputFile file, OutputFile::Create(folder_.draft() / name));
  Access access = Access::Of(path_ / name);
  for (const std::string& part : made_of) {
    GLYD_ASSIGN_OR_RETURN(const Access readers, ReadersOf(source_, part));
    access = access.And(readers);
  }
  access.Restrict(folder_.draft() / name);
  for (size_t slash = name.find('/'); slash != name.npos; slash = name.find('/', slash + 1)) {
    const std::string inner = name.substr(0, slash);
    Access::Of(source_ / inner).And(Access::Of(path_ / inner)).Restrict(folder_.draft() / inner);
  }
  GLYD_RETURN_IF_ERROR(fill(file));
  return file.Flush();
}

absl::Status Destination::Copy(const std::string& name, Job& job,
                               absl::FunctionRef<absl::Status(const Visit&)> read) const {
  return Write(name, {name}, [&](const OutputFile& file) {
    return read([&](int64_t done, absl::Span<const uint8_t> piece) {
      GLYD_RETURN_IF_ERROR(file.Write(done, std::ssize(piece), piece.data()));
      return job.Advance(std::ssize(piece));
    });
  });
}

absl::Status Destination::Commit() {
  // Again, for files may have come in the meantime.
  GLYD_ASSIGN_OR_RETURN(const bool replace, FindWhatToReplace());
  return folder_.Commit(replace, Access::Of(source_));
}

}  // namespace glyd::packed
