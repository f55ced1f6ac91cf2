#include "core/files/json_field.h"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace glyd {
namespace {

// The way down from `from` to `to`, such as ".model.merges[3]".
std::optional<std::string> PathTo(const Json& from, const Json* to) {
  if (&from == to) return "";
  if (const auto* object = from.get_ptr<const Json::object_t*>()) {
    for (const auto& [key, member] : *object) {
      if (const auto rest = PathTo(member, to)) return "." + Printable(key) + *rest;
    }
  }
  for (size_t i = 0; from.is_array() && i < from.size(); ++i) {
    if (const auto rest = PathTo(from[i], to)) return absl::StrCat("[", i, "]", *rest);
  }
  return std::nullopt;
}

}  // namespace

struct JsonField::Document {
  std::string file;
  JsonDocument root;
  absl::Status status;
};

absl::StatusOr<JsonField> JsonField::Read(const std::filesystem::path& file, int64_t max_bytes) {
  GLYD_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, max_bytes));
  return Parse(text, file);
}

absl::StatusOr<JsonField> JsonField::ReadList(const std::filesystem::path& file) {
  GLYD_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kMaxCheckpointJsonBytes));
  absl::StatusOr<JsonDocument> root = ParseJson(text);
  if (!root.ok()) return WithContext(root.status(), file.string());
  if (!(*root)->is_array()) return errors::Damaged(file.string(), ": must be a JSON list");
  const auto document = std::make_shared<Document>(Document{file.string(), *std::move(root)});
  return JsonField(document, document->root.get());
}

absl::StatusOr<JsonField> JsonField::Parse(std::string_view text,
                                           const std::filesystem::path& file) {
  GLYD_ASSIGN_OR_RETURN(JsonDocument root, ParseSettings(text, file.string()));
  const auto document = std::make_shared<Document>(Document{file.string(), std::move(root)});
  return JsonField(document, document->root.get());
}

bool JsonField::has_value() const { return present() && !value_->is_null(); }
bool JsonField::is_object() const { return present() && value_->is_object(); }
bool JsonField::is_list() const { return present() && value_->is_array(); }
bool JsonField::is_string() const { return present() && value_->is_string(); }
bool JsonField::is_number() const { return present() && value_->is_number(); }
bool JsonField::empty() const { return !present() || value_->empty(); }
size_t JsonField::size() const { return is_list() || is_object() ? value_->size() : 0; }

int64_t JsonField::Integer(int64_t if_absent, int64_t low, int64_t high) const {
  auto number = static_cast<double>(if_absent);
  if (has_value() && Holds(is_number(), "a whole number")) number = value_->get<double>();
  if (!Holds(std::isfinite(number) && number == std::floor(number), "a whole number")) return low;
  if (number < static_cast<double>(low)) {
    Fail(errors::kDamaged, absl::StrCat("is ", number, ", and must be at least ", low));
    return low;
  }
  if (number > static_cast<double>(high)) {
    Fail(errors::kPastLimit, absl::StrCat("is ", present() ? value_->dump() : absl::StrCat(number),
                                          ", over the limit of ", high));
    return low;
  }
  return static_cast<int64_t>(number);
}

double JsonField::Number(double if_absent) const {
  if (!has_value() || !Holds(is_number(), "a number")) return if_absent;
  const auto number = value_->get<double>();
  const bool fits = std::abs(number) <= std::numeric_limits<float>::max();
  return Holds(fits, "a number that float32 can hold") ? number : if_absent;
}

double JsonField::Positive(double if_absent) const {
  const double number = Number(if_absent);
  return Holds(number >= std::numeric_limits<float>::min(), "above 0") ? number : 1;
}

bool JsonField::Bool(bool if_absent) const {
  if (!has_value() || !Holds(value_->is_boolean(), "true or false")) return if_absent;
  return value_->get<bool>();
}

std::string JsonField::String(std::string_view if_absent) const {
  if (!has_value() || !Holds(is_string(), "a string")) return std::string(if_absent);
  return value_->get<std::string>();
}

int32_t JsonField::Index() const {
  const bool fits =
      present() && value_->is_number_unsigned() && value_->get<uint64_t>() <= INT32_MAX;
  return Holds(fits, "a whole number from 0 to 2147483647") ? value_->get<int32_t>() : 0;
}

std::string_view JsonField::text() const {
  return is_string() ? value_->get_ref<const std::string&>() : std::string_view();
}

JsonField JsonField::operator[](std::string_view key) const {
  if (has_value() && Holds(is_object(), "an object")) {
    const auto found = value_->find(std::string(key));
    if (found != value_->end()) return {document_, &*found};
  }
  return Absent("." + Printable(key));
}

std::vector<JsonField> JsonField::Items(size_t limit) const {
  std::vector<JsonField> items;
  if (!has_value() || !Holds(is_list(), "a list")) return items;
  if (size() > limit) {
    Fail(errors::kPastLimit, absl::StrCat("has ", size(), " items, over the limit of ", limit));
    return items;
  }
  for (const Json& item : *value_) items.push_back({document_, &item});
  return items;
}

JsonField JsonField::Item(size_t index) const {
  const bool has_it = has_value() && Holds(is_list(), "a list") && index < size();
  return has_it ? JsonField(document_, &(*value_)[index]) : Absent(absl::StrCat("[", index, "]"));
}

void JsonField::ForEachMember(
    absl::FunctionRef<void(const std::string&, const JsonField&)> visit) const {
  if (!has_value() || !Holds(is_object(), "an object")) return;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    if (document_->status.ok()) visit(key, {document_, &value});
  }
}

void JsonField::ForEachItem(absl::FunctionRef<void(const JsonField&)> visit) const {
  if (!has_value() || !Holds(is_list(), "a list")) return;
  for (const Json& item : value_->get_ref<const Json::array_t&>()) {
    if (document_->status.ok()) visit({document_, &item});
  }
}

JsonField JsonField::Required() const {
  if (!has_value()) Fail(errors::kDamaged, "is missing");
  return *this;
}

void JsonField::Fail(errors::Code code, std::string_view problem) const {
  if (!document_->status.ok()) return;
  std::string name = PathTo(*document_->root, nearest_).value_or("") + beyond_;
  Check({code, name.erase(0, 1).append(" ").append(problem)});
}

bool JsonField::Check(const absl::Status& status) const {
  if (!status.ok()) document_->status.Update(WithContext(status, document_->file));
  return document_->status.ok();
}

absl::Status JsonField::status() const { return document_->status; }

JsonField JsonField::Absent(std::string_view step) const {
  JsonField absent = *this;
  absent.value_ = nullptr;
  absent.beyond_ += step;
  return absent;
}

bool JsonField::Holds(bool right_type, const char* type) const {
  if (!right_type) Fail(errors::kDamaged, absl::StrCat("must be ", type));
  return right_type;
}

std::string Printable(std::string_view text) {
  constexpr size_t kLongest = 120;
  return absl::CHexEscape(std::string(text.substr(0, kLongest))) +
         (text.size() > kLongest ? "..." : "");
}

}  // namespace glyd
