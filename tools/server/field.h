// A request's JSON, read with checks that throw an ApiError naming the field.
#pragma once

#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/files/json_file.h"
#include "tools/server/api_error.h"

namespace glyd::server {

inline JsonDocument ParseBody(const std::string& body) {
  absl::StatusOr<JsonDocument> json = ParseJson(body);
  if (!json.ok()) throw ApiError{400, absl::StrCat("the body is ", json.status().message())};
  if (!(*json)->is_object()) throw ApiError{400, "the body must be a JSON object"};
  return *std::move(json);
}

inline ApiError NotSupported(const std::string& field) {
  return BadField(field, "is not supported", "unsupported_parameter");
}

// A place in the request. Null counts as absent.
struct Field {
  explicit operator bool() const { return !json.is_null(); }

  void Require(bool holds, const std::string& what) const {
    if (!holds) throw BadField(name, "must be " + what);
  }

  Field operator[](const std::string& key) const {
    static const Json kNull;
    Require(json.is_object() || json.is_null(), "an object");
    const auto found = json.find(key);
    return {found == json.end() ? kNull : *found, name.empty() ? key : name + "." + key};
  }

  void ForEachItem(auto visit) const {
    Require(json.is_array() || json.is_null(), "a list");
    for (size_t i = 0; i < json.size(); ++i) visit(Field{json[i], absl::StrCat(name, "[", i, "]")});
  }

  bool Bool() const {
    Require(json.is_boolean() || json.is_null(), "true or false");
    return json == true;
  }

  const std::string& String() const {
    Require(json.is_string(), "a string");
    return json.get_ref<const std::string&>();
  }

  double Number() const {
    Require(json.is_number(), "a number");
    return json.get<double>();
  }

  int64_t Integer() const {
    const bool fits = json.is_number_float()
                          ? std::abs(Number()) < 0x1p63 && Number() == std::trunc(Number())
                          : !json.is_number_unsigned() || json.get<uint64_t>() <= INT64_MAX;
    Require(json.is_number() && fits, "an integer of 64 bits");
    return json.get<int64_t>();
  }

  int64_t Integer(int64_t low, int64_t high) const {
    Require(Integer() >= low && Integer() <= high, absl::StrCat("from ", low, " to ", high));
    return Integer();
  }

  const Json& json;
  std::string name;
};

}  // namespace glyd::server
