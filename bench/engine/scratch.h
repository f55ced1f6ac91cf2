// A new, empty folder, removed with this object.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "tools/client/console.h"

namespace glyd::bench {

class Scratch {
 public:
  // In the temporary folder, if `parent` is empty.
  explicit Scratch(const std::filesystem::path& parent) {
    std::string folder =
        (parent.empty() ? std::filesystem::temp_directory_path() : parent) / "glyd-bench-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) cli::ThrowSystemError("cannot make " + folder);
    path_ = folder;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace glyd::bench
