#include "core/files/json_field.h"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace glyd {

struct JsonField::Document {
  std::string file;
  JsonDocument root;
  absl::Status status;
};

absl::StatusOr<JsonField> JsonField::Read(const std::filesystem::path& file) {
  GLYD_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kMaxCheckpointJsonBytes));
  return Parse(text, file);
}

absl::StatusOr<JsonField> JsonField::Parse(std::string_view text,
                                           const std::filesystem::path& file) {
  GLYD_ASSIGN_OR_RETURN(JsonDocument root, ParseSettings(text, file.string()));
  const auto document = std::make_shared<Document>(Document{file.string(), std::move(root)});
  return JsonField(document, document->root.get(), "");
}

bool JsonField::has_value() const { return present() && !value_->is_null(); }
bool JsonField::is_object() const { return present() && value_->is_object(); }
bool JsonField::is_list() const { return present() && value_->is_array(); }
bool JsonField::empty() const { return !present() || value_->empty(); }

int64_t JsonField::Integer(int64_t fallback, int64_t low, int64_t high) const {
  auto number = static_cast<double>(fallback);
  if (has_value() && Holds(value_->is_number(), "a whole number")) number = value_->get<double>();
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

double JsonField::Number(double fallback) const {
  if (!has_value() || !Holds(value_->is_number(), "a number")) return fallback;
  const auto number = value_->get<double>();
  const bool fits = std::abs(number) <= std::numeric_limits<float>::max();
  return Holds(fits, "a number that float32 can hold") ? number : fallback;
}

double JsonField::Positive(double fallback) const {
  const double number = Number(fallback);
  return Holds(number >= std::numeric_limits<float>::min(), "above 0") ? number : 1;
}

bool JsonField::Bool(bool fallback) const {
  if (!has_value() || !Holds(value_->is_boolean(), "true or false")) return fallback;
  return value_->get<bool>();
}

std::string JsonField::String(std::string_view fallback) const {
  if (!has_value() || !Holds(value_->is_string(), "a string")) return std::string(fallback);
  return value_->get<std::string>();
}

JsonField JsonField::operator[](std::string_view key) const {
  if (!has_value() || !Holds(is_object(), "an object")) return Member(key, nullptr);
  const auto found = value_->find(std::string(key));
  return Member(key, found == value_->end() ? nullptr : &*found);
}

std::vector<std::pair<std::string, JsonField>> JsonField::Members() const {
  std::vector<std::pair<std::string, JsonField>> members;
  if (!has_value() || !Holds(is_object(), "an object")) return members;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    members.emplace_back(key, Member(key, &value));
  }
  return members;
}

std::vector<JsonField> JsonField::Items(size_t limit) const {
  std::vector<JsonField> items;
  if (!has_value() || !Holds(is_list(), "a list")) return items;
  if (value_->size() > limit) {
    Fail(errors::kPastLimit,
         absl::StrCat("has ", value_->size(), " items, over the limit of ", limit));
    return items;
  }
  for (const Json& item : *value_) {
    items.push_back(JsonField(document_, &item, absl::StrCat(name_, "[", items.size(), "]")));
  }
  return items;
}

JsonField JsonField::Required() const {
  if (!has_value()) Fail(errors::kDamaged, "is missing");
  return *this;
}

void JsonField::Fail(errors::Code code, std::string_view problem) const {
  if (!document_->status.ok()) return;
  document_->status = {code, absl::StrCat(document_->file, ": ", name_, " ", std::string(problem))};
}

absl::Status JsonField::status() const { return document_->status; }

JsonField JsonField::Member(std::string_view key, const Json* value) const {
  return {document_, value, absl::StrCat(name_, name_.empty() ? "" : ".", Printable(key))};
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
