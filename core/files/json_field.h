// A place in an untrusted JSON file, read with its type and range checked.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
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

  static absl::StatusOr<JsonField> Read(const std::filesystem::path& file,
                                        int64_t max_bytes = kMaxCheckpointJsonBytes);
  // For a file that holds a list, where Read takes only an object.
  static absl::StatusOr<JsonField> ReadList(const std::filesystem::path& file);
  static absl::StatusOr<JsonField> Parse(std::string_view text, const std::filesystem::path& file);

  bool present() const { return value_ != nullptr; }  // even as null
  bool has_value() const;
  bool is_object() const;
  bool is_list() const;
  bool is_string() const;
  bool is_number() const;
  bool empty() const;   // absent, null, {} or []
  size_t size() const;  // of a list or an object

  // Absent and null give `if_absent`. Above `high` is past a limit; below `low` is damage.
  int64_t Integer(int64_t if_absent, int64_t low, int64_t high = kMaxInteger) const;
  double Number(double if_absent) const;  // within float's range
  double Positive(double if_absent) const;
  bool Bool(bool if_absent) const;
  std::string String(std::string_view if_absent = "") const;
  int32_t Index() const;  // required, and from 0 to INT32_MAX; anything else is damage

  // Empty, with no failure, unless this is a string. It lasts as long as any field of the file.
  std::string_view text() const;

  JsonField operator[](std::string_view key) const;
  std::vector<JsonField> Items(size_t limit) const;
  JsonField Item(size_t index) const;

  // These allocate nothing, so they suit a vocabulary. They stop at the file's first failure.
  void ForEachMember(absl::FunctionRef<void(const std::string&, const JsonField&)> visit) const;
  void ForEachItem(absl::FunctionRef<void(const JsonField&)> visit) const;

  // This field, after recording a failure if it has no value.
  JsonField Required() const;

  // Records "FILE: FIELD `problem`", unless there has been a failure already.
  void Fail(errors::Code code, std::string_view problem) const;
  // The same for any other failure, as "FILE: MESSAGE". True if the file has none so far.
  bool Check(const absl::Status& status) const;
  absl::Status status() const;

 private:
  struct Document;
  JsonField(std::shared_ptr<Document> document, const Json* value)
      : document_(std::move(document)), value_(value), nearest_(value) {}

  JsonField Absent(std::string_view step) const;
  bool Holds(bool right_type, const char* type) const;

  std::shared_ptr<Document> document_;
  const Json* value_;

  // A field's name is worked out only for a failure, from these.
  const Json* nearest_;      // the value, or else the last one on the way to it
  std::string beyond_ = "";  // the rest of that way
};

// A file's own words, made short and printable for a message.
std::string Printable(std::string_view text);

}  // namespace glyd
