#include "tools/command/output.h"

#include <cstdio>
#include <memory>

#include "core/files/os.h"
#include "core/files/os_paths.h"
#include "tools/client/console.h"
#include "tools/client/os.h"
#include "tools/command/terminal.h"

namespace glyd::cli {
namespace {

// Whoever opened a descriptor expects the bytes there, even where it leads to a regular file.
bool IsStream(const std::string& path) {
  return KindOf(path) == FileKind::kOther || path == "/dev/stdout" || path == "/dev/stderr" ||
         path.starts_with("/dev/fd/") || path.starts_with("/proc/");
}

void WriteStream(const std::string& path, std::initializer_list<std::string_view> pieces) {
  const std::unique_ptr<FILE, Freer<std::fclose>> file(OpenStream(path, "wb"));
  if (!file) ThrowSystemError("cannot write " + path);
  if (IsTerminal(file.get())) {
    throw Failure(GLYD_ERROR_ARGUMENT, path + " is a terminal, and the output is not text");
  }
  for (const std::string_view piece : pieces)
    std::fwrite(piece.data(), 1, piece.size(), file.get());
  if (std::fflush(file.get()) != 0 || std::ferror(file.get())) {
    ThrowSystemError("cannot write " + path);
  }
}

void RequireWritten(const absl::Status& status) {
  if (!status.ok()) throw Failure(GLYD_ERROR_FILE, "cannot write " + std::string(status.message()));
}

void WriteFile(const std::string& path, std::initializer_list<std::string_view> pieces) {
  AtomicFile file(path, AtomicFile::Readers::kAsBefore);
  RequireWritten(file.Open());
  for (const std::string_view piece : pieces)
    RequireWritten(file.Write(piece.data(), piece.size()));
  RequireWritten(file.Commit());
}

}  // namespace

void WriteOutput(const std::string& path, std::initializer_list<std::string_view> pieces) {
  if (IsStream(path)) return WriteStream(path, pieces);
  WriteFile(path, pieces);
}

}  // namespace glyd::cli
