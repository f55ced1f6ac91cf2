// Finds what a "$ref" points to within its own document: by a JSON pointer, an "$id" or an anchor.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/files/json_file.h"
#include "kernels/base/status.h"

namespace glyd::schema {

class References {
 public:
  explicit References(const Json& root);

  // For the "$ref" of `schema`. A failure's message has no place in it.
  absl::StatusOr<const Json*> Follow(const Json& schema);

 private:
  struct Resource {
    const Json* root;
    std::map<std::string, const Json*> anchors = {};
  };
  using Base = std::pair<const std::string, Resource>*;

  absl::Status Index(const Json& json, Base base);
  const Json* Locate(const Resource& resource, const std::string& fragment);
  const Json* Child(const Json& parent, const std::string& key);

  const Json& root_;
  const int draft_;
  std::map<std::string, Resource> resources_;  // by URI; empty until a reference is followed
  std::unordered_map<const Json*, Base> bases_;
  std::unordered_map<const Json*, std::unordered_map<std::string_view, const Json*>> children_;
};

}  // namespace glyd::schema
