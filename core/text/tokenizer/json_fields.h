// Reads the members of tokenizer.json's objects, with errors that name them.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "core/files/json_file.h"

namespace glyd {

// Null where `object` is not one or has no such member.
inline const Json& Member(const Json& object, const std::string& key) {
  static const Json* const kNull = new Json();
  const auto found = object.find(key);
  return found == object.end() ? *kNull : *found;
}

inline absl::Status Malformed(const std::string& what, const char* expected) {
  return errors::Damaged("\"", what, "\" must be ", expected);
}

inline absl::StatusOr<std::string> StringMember(const Json& object, const char* key) {
  const Json& value = Member(object, key);
  if (!value.is_string()) return Malformed(key, "a string");
  return value.get<std::string>();
}

inline absl::StatusOr<bool> BoolMember(const Json& object, const char* key, bool if_absent) {
  const Json& value = Member(object, key);
  if (value.is_null()) return if_absent;
  if (!value.is_boolean()) return Malformed(key, "true or false");
  return value.get<bool>();
}

// An absent list is an empty one.
inline absl::StatusOr<const Json*> ListMember(const Json& object, const char* key) {
  const Json& value = Member(object, key);
  if (!value.is_null() && !value.is_array()) return Malformed(key, "a list");
  return &value;
}

inline absl::StatusOr<int32_t> WholeNumber(const Json& value, const std::string& what) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > INT32_MAX) {
    return Malformed(what, "a whole number from 0 to 2147483647");
  }
  return value.get<int32_t>();
}

}  // namespace glyd
