#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "kernels/support/os.h"

namespace glyd {
namespace {

absl::Status FileError(const std::filesystem::path& path, int error) {
  return {error == ENOENT || error == ENOTDIR ? absl::StatusCode::kNotFound
                                              : absl::StatusCode::kPermissionDenied,
          absl::StrCat(path.string(), ": ", std::generic_category().message(error))};
}

}  // namespace

absl::StatusOr<InputFile> InputFile::Open(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return FileError(path, errno);
  InputFile file(path, descriptor);
  struct stat facts {};
  if (fstat(descriptor, &facts) != 0) return FileError(path, errno);
  if (!S_ISREG(facts.st_mode)) {
    return absl::DataLossError(absl::StrCat(path.string(), ": not a regular file"));
  }
  file.size_ = facts.st_size;
  return file;
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status InputFile::Read(int64_t offset, int64_t bytes, void* out) const {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(out) + done,
                              static_cast<size_t>(bytes - done), offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return FileError(path_, errno);
    if (got == 0) {
      return absl::DataLossError(absl::StrCat(path_.string(), ": the file ends at byte ",
                                              offset + done, " of ", offset + bytes));
    }
    done += got;
  }
  return absl::OkStatus();
}

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const char* name) {
  void* handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return absl::UnavailableError(dlerror());
  return SharedLibrary(handle);
}

void* SharedLibrary::Find(const char* symbol) const { return dlsym(handle_, symbol); }

int UsableProcessors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace glyd
