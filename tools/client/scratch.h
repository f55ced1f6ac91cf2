// A new, empty folder, removed with this object.
#pragma once

#include <filesystem>

namespace glyd::cli {

class Scratch {
 public:
  // In the temporary folder, if `parent` is empty.
  explicit Scratch(const std::filesystem::path& parent = {});
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace glyd::cli
