#include "core/text/jinja/json.h"

#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "core/files/json_file.h"
#include "core/text/jinja/printing.h"

namespace glyd::jinja {
namespace {

// A call's arguments may come as text, and are then put inside the request.
static_assert(kMaxJsonDepth + 16 < kMaxValueDepth, "converting JSON must not be able to fail");

class ValueBuilder final : public Json::json_sax_t {
 public:
  const Value& result() const { return open_.front().front(); }

  bool null() override { return Add(Value::None()); }
  bool boolean(bool value) override { return Add(Value::Bool(value)); }
  bool number_integer(int64_t value) override { return Add(Value::Int(value)); }
  bool number_unsigned(uint64_t value) override {
    if (value <= INT64_MAX) return number_integer(static_cast<int64_t>(value));
    return number_float(static_cast<double>(value), std::to_string(value));
  }
  bool number_float(double value, const std::string& text) override {
    const bool is_integer = text.find_first_not_of("-0123456789") == text.npos;
    return Add(is_integer ? Value::LargeInt(value, text) : Value::Float(value));
  }
  bool string(std::string& text) override {
    return Add(Value::String(Text(text, Author::kOutsider)));
  }
  bool key(std::string& text) override { return string(text); }
  bool binary(Json::binary_t&) override { return false; }
  bool parse_error(size_t, const std::string&, const Json::exception&) override { return false; }

  bool start_object(size_t size) override { return start_array(size); }
  bool start_array(size_t) override {
    open_.emplace_back();
    return open_.size() <= kMaxJsonDepth + 1;
  }
  bool end_array() override { return Add(Value::List(Close())); }
  bool end_object() override {
    const Items keys_and_values = Close();
    Dict dict;
    for (size_t i = 0; i < keys_and_values.size(); i += 2) {
      dict.Set(keys_and_values[i], keys_and_values[i + 1]);
    }
    return Add(Value::Of(std::move(dict)));
  }

 private:
  bool Add(Value value) {
    open_.back().push_back(std::move(value));
    return true;
  }

  Items Close() {
    Items items = std::move(open_.back());
    open_.pop_back();
    return items;
  }

  std::vector<Items> open_ = std::vector<Items>(1);
};

}  // namespace

absl::StatusOr<Value> ReadJson(std::string_view text) {
  ValueBuilder builder;
  if (Json::sax_parse(text, &builder)) return builder.result();
  const absl::Status reason = ParseJson(text).status();
  return errors::BadArgument(reason.ok() ? "not valid JSON" : reason.message());
}

Value ToJson(const Value& value) {
  return ToJson(value, {.item_separator = Text(", "), .key_separator = Text(": ")});
}

std::string WriteJson(const Value& value) { return std::string(ToJson(value).view()); }

const Value* Member(const Value& object, std::string_view key) {
  const Value* found = object.is(Kind::kDict) ? object.dict().Find(key) : nullptr;
  return found != nullptr && found->given() ? found : nullptr;
}

std::string_view TextIn(const Value& object, std::string_view key) {
  const Value* found = Member(object, key);
  return found != nullptr && found->is(Kind::kString) ? found->view() : "";
}

absl::Span<const Value> ListIn(const Value& object, std::string_view key) {
  const Value* found = Member(object, key);
  if (found == nullptr || !found->is(Kind::kList)) return {};
  return found->items();
}

Value With(const Value& dict, std::string_view key, const Value& value) {
  const bool removes = value.is(Kind::kAbsent);
  Dict changed;
  for (const auto& [name, member] : dict.dict()) {
    if (!removes || name.view() != key) changed.Set(name, member);
  }
  if (!removes) changed.Set(key, value);
  return Value::Of(std::move(changed));
}

Value WithAuthor(const Value& value, Author author) {
  if (value.is(Kind::kString)) return Value::String(Text(value.view(), author));
  if (value.is(Kind::kList)) {
    return Map(value.items(), [&](const Value& item) { return WithAuthor(item, author); });
  }
  if (!value.is(Kind::kDict)) return value;
  Dict dict;
  for (const auto& [key, member] : value.dict()) {
    dict.Set(WithAuthor(key, author), WithAuthor(member, author));
  }
  return Value::Of(std::move(dict));
}

Value Map(absl::Span<const Value> items, absl::FunctionRef<Value(const Value&)> change) {
  Items changed;
  changed.reserve(items.size());
  for (const Value& item : items) changed.push_back(change(item));
  return Value::List(std::move(changed));
}

}  // namespace glyd::jinja
