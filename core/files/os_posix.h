// What the POSIX implementations of os.h and os_output.h share.
#pragma once

#include <filesystem>

#include "kernels/base/status.h"

namespace glyd {

// errno as a failure that names the file.
absl::Status FileError(const std::filesystem::path& path, int error);

// Some file systems cannot flush a folder, and its files are safe by then, so failure is no error.
void FlushFolder(const char* folder);

}  // namespace glyd
