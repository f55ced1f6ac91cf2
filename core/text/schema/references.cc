#include "core/text/schema/references.h"

#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/text/schema/keywords.h"
#include "core/text/schema/limits.h"

namespace glyd::schema {
namespace {

std::string WithoutPercents(std::string_view uri) {
  std::string text;
  for (size_t i = 0; i < uri.size(); ++i) {
    const bool is_escape = uri[i] == '%' && i + 2 < uri.size() &&
                           absl::ascii_isxdigit(uri[i + 1]) && absl::ascii_isxdigit(uri[i + 2]);
    text += is_escape ? absl::HexStringToBytes({&uri[i + 1], 2})[0] : uri[i];
    if (is_escape) i += 2;
  }
  return text;
}

std::pair<std::string, std::string> AddressAndFragment(const std::string& uri) {
  const size_t hash = std::min(uri.find('#'), uri.size());
  return {uri.substr(0, hash), WithoutPercents(uri.substr(std::min(hash + 1, uri.size())))};
}

// RFC 3986, 5.2.
std::string Absolute(const std::string& base, const std::string& address) {
  if (address.empty()) return base;
  if (address.find(':') < address.find('/')) return address;
  if (address.starts_with("//")) return base.substr(0, base.find("//")) + address;
  const size_t host = base.find("//");
  const size_t path = host == base.npos ? 0 : std::min(base.find('/', host + 2), base.size());
  const std::string folder = base.substr(0, base.rfind('/') + 1);
  const std::string joined = address[0] == '/'      ? address
                             : folder.size() > path ? folder.substr(path) + address
                             : path > 0             ? "/" + address
                                                    : address;
  const std::vector<std::string> segments = absl::StrSplit(joined, '/');
  std::vector<std::string> kept;
  for (const std::string& segment : segments) {
    if (segment == ".." && !kept.empty() && !kept.back().empty()) kept.pop_back();
    if (segment != ".." && segment != ".") kept.push_back(segment);
  }
  return base.substr(0, path) + absl::StrJoin(kept, "/");
}

const std::string* TextAt(const Json& schema, const char* keyword) {
  const Json* value = Find(schema, keyword);
  return value != nullptr && value->is_string() ? &TextOf(*value) : nullptr;
}

}  // namespace

References::References(const Json& root) : root_(root), draft_(DraftOf(root)) {}

absl::Status References::Index(const Json& json, Base base) {
  if (json.is_array()) {
    for (const Json& item : json) GLYD_RETURN_IF_ERROR(Index(item, base));
  }
  if (!json.is_object()) return absl::OkStatus();
  const bool is_root = &json == &root_;
  const bool is_reference = Find(json, "$ref") != nullptr;
  const std::string* id = TextAt(json, "$id");
  if (id == nullptr && (draft_ <= 4 || is_root)) id = TextAt(json, "id");
  if (id != nullptr && (is_root || !is_reference || draft_ == kModernDraft)) {
    const auto [address, fragment] = AddressAndFragment(*id);
    std::string uri = Absolute(base->first, address);
    if (uri.size() > kMaxIdBytes) {
      return errors::PastLimit("an \"$id\" is longer than the limit of ", kMaxIdBytes, " bytes");
    }
    base = &*resources_.try_emplace(std::move(uri), Resource{&json}).first;
    base->second.anchors.emplace(fragment, &json);
  }
  for (const char* keyword : {"$anchor", "$dynamicAnchor"}) {
    if (const std::string* anchor = TextAt(json, keyword))
      base->second.anchors.emplace(*anchor, &json);
  }
  if (is_reference || is_root) bases_[&json] = base;
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
    if (key == "enum" || key == "const" || key == "default" || key == "examples") continue;
    const bool is_by_name = key == "properties" || key == "patternProperties" || key == "$defs" ||
                            key == "definitions" || key == "dependentSchemas" ||
                            key == "dependencies";
    if (!is_by_name) GLYD_RETURN_IF_ERROR(Index(value, base));
    if (!is_by_name) continue;
    for (const Json& schema : value) GLYD_RETURN_IF_ERROR(Index(schema, base));
  }
  return absl::OkStatus();
}

absl::StatusOr<const Json*> References::Follow(const Json& schema) {
  if (resources_.empty()) {
    GLYD_RETURN_IF_ERROR(Index(root_, &*resources_.emplace("", Resource{&root_}).first));
  }
  const std::string& reference = TextOf(*Find(schema, "$ref"));
  const auto [address, fragment] = AddressAndFragment(reference);
  const Base outermost = bases_.at(&root_);
  const Base base = bases_.try_emplace(&schema, outermost).first->second;
  const auto resource = resources_.find(Absolute(base->first, address));
  if (resource == resources_.end()) {
    return errors::Unsupported(
        "\"$ref\" must point into this schema, as \"#/$defs/Name\" does, and is \"", reference,
        "\"");
  }
  const Json* target = Locate(resource->second, fragment);
  // Generators give inner schemas an id with no thought for the pointers inside them.
  if (target == nullptr && address.empty()) target = Locate(outermost->second, fragment);
  if (target != nullptr) return target;
  return errors::BadArgument("\"$ref\" points to nothing: \"", reference, "\"");
}

const Json* References::Locate(const Resource& resource, const std::string& fragment) {
  if (!fragment.empty() && fragment[0] != '/') {
    const auto found = resource.anchors.find(fragment);
    return found == resource.anchors.end() ? nullptr : found->second;
  }
  const std::vector<std::string> steps = absl::StrSplit(fragment, '/');
  const Json* target = resource.root;
  for (size_t i = 1; i < steps.size() && target != nullptr; ++i) {
    target = Child(*target, absl::StrReplaceAll(steps[i], {{"~1", "/"}, {"~0", "~"}}));
  }
  return target;
}

// Json would search the whole of "$defs" for each reference.
const Json* References::Child(const Json& parent, const std::string& key) {
  if (parent.is_array()) {
    size_t index = 0;
    return absl::SimpleAtoi(key, &index) && index < parent.size() ? &parent[index] : nullptr;
  }
  if (!parent.is_object()) return nullptr;
  auto& children = children_[&parent];
  if (children.empty()) {
    for (const auto& [name, value] : parent.get_ref<const Json::object_t&>())
      children[name] = &value;
  }
  const auto found = children.find(key);
  return found == children.end() ? nullptr : found->second;
}

}  // namespace glyd::schema
