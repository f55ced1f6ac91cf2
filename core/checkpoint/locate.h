// From the name that a user gives to a model's folder.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/base/status.h"

namespace glyd {

// `name` is a folder, or else owner/name in the Hugging Face cache, which is found as
// huggingface_hub finds it. There it means the branch main, or else the only revision downloaded.
// Nothing is downloaded: kNotFound says how to.
absl::StatusOr<std::filesystem::path> LocateModel(std::string_view name);

// Each owner/name in that cache of which something has been downloaded, in order.
std::vector<std::string> ListCachedModels();

// For a folder that a user names. libstdc++ 12 corrupts a path that ends in a slash if appending to
// it runs out of memory.
std::filesystem::path WithoutFinalSlash(const std::filesystem::path& folder);

}  // namespace glyd
