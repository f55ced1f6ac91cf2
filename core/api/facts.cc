// Facts, read by key or listed.
#include "core/api/boundary.h"

namespace glyd {
namespace {

template <class T>
absl::StatusOr<const T*> Find(const glyd_facts* facts, const char* key, const void* value) {
  GLYD_REQUIRE(facts);
  GLYD_REQUIRE(key);
  GLYD_REQUIRE(value);
  for (const auto& [name, fact] : facts->entries) {
    if (name != key) continue;
    if (const T* found = std::get_if<T>(&fact)) return found;
    constexpr const char* kTypeNames[] = {"int", "float", "text"};
    return errors::BadArgument("the fact \"", key, "\" is of type ", kTypeNames[fact.index()]);
  }
  return errors::NotFound("there is no fact \"", key, "\" here");
}

template <class T>
glyd_error* ReadNumber(const glyd_facts* facts, const char* key, T* value) {
  return Answer([&]() -> absl::Status {
    GLYD_ASSIGN_OR_RETURN(const T* found, Find<T>(facts, key, value));
    *value = *found;
    return absl::OkStatus();
  });
}

}  // namespace
}  // namespace glyd

void glyd_facts::AddInt(std::string_view key, int64_t value) { entries.emplace_back(key, value); }

void glyd_facts::AddFloat(std::string_view key, double value) { entries.emplace_back(key, value); }

void glyd_facts::AddText(std::string_view key, std::string_view value) {
  entries.emplace_back(key, std::string(value));
}

glyd_error* glyd_facts_int(const glyd_facts* facts, const char* key, int64_t* value) {
  return glyd::ReadNumber(facts, key, value);
}

glyd_error* glyd_facts_float(const glyd_facts* facts, const char* key, double* value) {
  return glyd::ReadNumber(facts, key, value);
}

glyd_error* glyd_facts_text(const glyd_facts* facts, const char* key, const char** value) {
  return glyd::Answer([&]() -> absl::Status {
    GLYD_ASSIGN_OR_RETURN(const std::string* found, glyd::Find<std::string>(facts, key, value));
    *value = found->c_str();
    return absl::OkStatus();
  });
}

const char* glyd_facts_key(const glyd_facts* facts, size_t index, int32_t* type) {
  if (facts == nullptr || index >= facts->entries.size()) return nullptr;
  const auto& [key, value] = facts->entries[index];
  if (type != nullptr) *type = GLYD_TYPE_INT + static_cast<int32_t>(value.index());
  return key.c_str();
}

void glyd_facts_free(glyd_facts* facts) { delete facts; }
