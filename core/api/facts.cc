// Facts, read by key or listed.
#include "core/api/boundary.h"

namespace glyd {
namespace {

auto ForCaller(auto number) { return number; }
const char* ForCaller(const std::string& text) { return text.c_str(); }

template <class Stored>
glyd_error* ReadFact(const glyd_facts* facts, const char* key, auto* value) {
  return Answer([&] {
    GLYD_REQUIRE(facts);
    GLYD_REQUIRE(key);
    GLYD_REQUIRE(value);
    for (const auto& [name, fact] : facts->entries) {
      if (name != key) continue;
      if (const Stored* found = std::get_if<Stored>(&fact)) {
        *value = ForCaller(*found);
        return absl::OkStatus();
      }
      constexpr const char* kTypeNames[] = {"int", "float", "text"};
      return errors::BadArgument("the fact \"", key, "\" is of type ", kTypeNames[fact.index()]);
    }
    return errors::NotFound("there is no fact \"", key, "\" here");
  });
}

}  // namespace
}  // namespace glyd

glyd_error* glyd_facts_int(const glyd_facts* facts, const char* key, int64_t* value) {
  return glyd::ReadFact<int64_t>(facts, key, value);
}

glyd_error* glyd_facts_float(const glyd_facts* facts, const char* key, double* value) {
  return glyd::ReadFact<double>(facts, key, value);
}

glyd_error* glyd_facts_text(const glyd_facts* facts, const char* key, const char** value) {
  return glyd::ReadFact<std::string>(facts, key, value);
}

const char* glyd_facts_key(const glyd_facts* facts, size_t index, int32_t* type) {
  if (facts == nullptr || index >= facts->entries.size()) return nullptr;
  const auto& [key, value] = facts->entries[index];
  if (type != nullptr) *type = GLYD_TYPE_INT + static_cast<int32_t>(value.index());
  return key.c_str();
}

void glyd_facts_free(glyd_facts* facts) { delete facts; }
