// A place in an untrusted JSON file, read with its type and range checked.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/files/json_file.h"
#include "kernels/base/status.h"

namespace glyd {

// For each JSON file of a checkpoint, and for a safetensors header.
inline constexpr int64_t kMaxCheckpointJsonBytes = 16 << 20;

// A read that fails gives a value in range, and the file remembers its first failure. So a parser
// reads straight through, and asks for status() before it relies on what it has read.
class JsonField {
 public:
  static constexpr int64_t kMaxInteger = int64_t{1} << 52;

  static absl::StatusOr<JsonField> Read(const std::filesystem::path& file);
  static absl::StatusOr<JsonField> Parse(std::string_view text, const std::filesystem::path& file);

  bool present() const { return value_ != nullptr; }  // even as null
  bool has_value() const;
  bool is_object() const;
  bool is_list() const;
  bool empty() const;  // absent, null, {} or []

  // Absent and null give the fallback. Above `high` is past a limit; below `low` is damage.
  int64_t Integer(int64_t fallback, int64_t low, int64_t high = kMaxInteger) const;
  double Number(double fallback) const;  // within float's range
  double Positive(double fallback) const;
  bool Bool(bool fallback) const;
  std::string String(std::string_view fallback = "") const;

  JsonField operator[](std::string_view key) const;
  std::vector<std::pair<std::string, JsonField>> Members() const;
  std::vector<JsonField> Items(size_t limit) const;

  // This field, after recording a failure if it has no value.
  JsonField Required() const;

  // Records "FILE: FIELD `problem`", unless there has been a failure already.
  void Fail(errors::Code code, std::string_view problem) const;
  absl::Status status() const;

 private:
  struct Document;
  JsonField(std::shared_ptr<Document> document, const Json* value, std::string name)
      : document_(std::move(document)), value_(value), name_(std::move(name)) {}

  JsonField Member(std::string_view key, const Json* value) const;
  bool Holds(bool right_type, const char* type) const;

  std::shared_ptr<Document> document_;
  const Json* value_;
  std::string name_;
};

// A file's own words, made short and printable for a message.
std::string Printable(std::string_view text);

}  // namespace glyd
