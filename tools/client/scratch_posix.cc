#include <cstdlib>
#include <string>

#include "tools/client/console.h"
#include "tools/client/scratch.h"

namespace glyd::cli {

Scratch::Scratch(const std::filesystem::path& parent) {
  std::string folder =
      (parent.empty() ? std::filesystem::temp_directory_path() : parent) / "glyd-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) ThrowSystemError("cannot make " + folder);
  path_ = folder;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace glyd::cli
