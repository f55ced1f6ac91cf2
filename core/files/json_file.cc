#include "core/files/json_file.h"

#include <algorithm>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/files/flat_map.h"
#include "core/files/os.h"

namespace glyd {
namespace {

// From the bottom up, which allocates nothing. kMaxJsonDepth bounds the recursion.
void Empty(Json& json) noexcept {
  if (auto* array = json.get_ptr<Json::array_t*>()) {
    for (Json& item : *array) Empty(item);
    array->clear();
  } else if (auto* object = json.get_ptr<Json::object_t*>()) {
    for (auto& member : *object) Empty(member.second);
    object->clear();
  }
}

// Values that JSON cannot spell, by how many numbers precede them in a text.
using NonFiniteNumbers = std::map<size_t, double>;

// Replaces each of Python's words for them with a 0 of the same length, so errors keep their place.
NonFiniteNumbers TakeNonFiniteNumbers(std::string& text) {
  using Limits = std::numeric_limits<double>;
  constexpr std::pair<std::string_view, double> kWords[] = {{"NaN", Limits::quiet_NaN()},
                                                            {"Infinity", Limits::infinity()},
                                                            {"-Infinity", -Limits::infinity()}};
  NonFiniteNumbers found;
  size_t numbers = 0;
  bool value_is_next = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (absl::ascii_isspace(text[at])) continue;
    if (value_is_next) {
      for (const auto& [word, value] : kWords) {
        if (!std::string_view(text).substr(at).starts_with(word)) continue;
        found[numbers] = value;
        std::fill_n(&text[at], word.size(), ' ');
        text[at] = '0';
      }
      numbers += text[at] == '-' || absl::ascii_isdigit(text[at]);
    }
    value_is_next = text[at] == ':' || text[at] == ',' || text[at] == '[';
    if (text[at] != '"') continue;
    for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
  }
  return found;
}

// Builds a value from the parser's events. The library's own builder has no limit on depth, and
// searches the whole of an object for each key that it adds.
class JsonBuilder final : public Json::json_sax_t {
 public:
  explicit JsonBuilder(std::string_view text, NonFiniteNumbers non_finite = {})
      : text_(text), non_finite_(std::move(non_finite)) {}
  ~JsonBuilder() override {
    for (Json& value : values_) Empty(value);
  }

  absl::StatusOr<JsonDocument> Build() && {
    if (!Json::sax_parse(text_, this)) return errors::Damaged(error_);
    return JsonDocument(new Json(std::move(values_.back())));
  }

  bool null() override { return Add(nullptr); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return AddNumber(value); }
  bool number_unsigned(uint64_t value) override { return AddNumber(value); }
  bool number_float(double value, const std::string&) override { return AddNumber(value); }
  bool string(std::string& value) override { return Add(value); }
  bool binary(Json::binary_t&) override { return false; }
  bool start_array(size_t) override { return Open(); }
  bool start_object(size_t) override { return Open(); }

  bool key(std::string& name) override {
    keys_.push_back(name);
    return true;
  }

  bool end_array() override {
    auto& array = values_.emplace_back(Json::value_t::array).get_ref<Json::array_t&>();
    array.assign(std::move_iterator(values_.begin() + starts_.back()),
                 std::move_iterator(values_.end() - 1));
    return Close();
  }

  // A repeated key keeps its first place and takes its last value, as in Python.
  bool end_object() override {
    const size_t count = values_.size() - starts_.back();
    const size_t first_key = keys_.size() - count;
    auto& object = values_.emplace_back(Json::value_t::object).get_ref<Json::object_t&>();
    object.reserve(count);
    FlatMap<std::string_view, Json*> places(count);
    for (size_t i = 0; i < count; ++i) {
      const std::string& name = keys_[first_key + i];
      Json*& place = places[name];
      if (place == nullptr) place = &object.emplace_back(name, nullptr).second;
      Empty(*place);
      *place = std::move(values_[starts_.back() + i]);
    }
    keys_.resize(first_key);
    return Close();
  }

  bool parse_error(size_t position, const std::string&, const Json::exception& error) override {
    const std::string_view before = text_.substr(0, position - 1);
    error_ = absl::StrCat("not valid JSON at line ",
                          std::count(before.begin(), before.end(), '\n') + 1, ", column ",
                          before.size() - (before.rfind('\n') + 1) + 1, ": ", Reason(error.what()));
    return false;
  }

 private:
  // The library's message, less its prefix and its quotation, which may be long or not UTF-8.
  static std::string Reason(std::string_view message) {
    message = message.substr(0, std::min(message.find("; last read"), message.find(" parsing '")));
    const size_t dash = message.find(" - ");
    return std::string(message.substr(dash == message.npos ? message.find("] ") + 2 : dash + 3));
  }

  bool Add(Json value) {
    values_.push_back(std::move(value));
    return true;
  }

  bool AddNumber(Json value) {
    const auto word = non_finite_.find(numbers_++);
    return word == non_finite_.end() ? Add(std::move(value)) : Add(word->second);
  }

  bool Open() {
    starts_.push_back(values_.size());
    if (starts_.size() <= kMaxJsonDepth) return true;
    error_ = absl::StrCat("JSON nested deeper than the limit of ", kMaxJsonDepth, " levels");
    return false;
  }

  // A container is filled at the end of `values_`, so that it has an owner throughout. Here it
  // takes the place of its members.
  bool Close() {
    values_[starts_.back()].swap(values_.back());
    values_.resize(starts_.back() + 1);
    starts_.pop_back();
    return true;
  }

  std::string_view text_;
  NonFiniteNumbers non_finite_;
  size_t numbers_ = 0;
  std::vector<Json> values_;       // the members so far of every open array and object
  std::vector<std::string> keys_;  // and their keys
  std::vector<size_t> starts_;     // where in `values_` each open one starts
  std::string error_;
};

}  // namespace

void DeleteJson::operator()(Json* json) const noexcept {
  Empty(*json);
  delete json;
}

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path, int64_t max_bytes) {
  GLYD_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  if (file.size() > max_bytes) {
    return errors::PastLimit(path.string(), ": ", file.size(), " bytes is over the limit of ",
                             max_bytes);
  }
  std::string text(static_cast<size_t>(file.size()), '\0');
  GLYD_RETURN_IF_ERROR(file.Read(0, file.size(), text.data()));
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.starts_with("version https://git-lfs")) {
    return errors::Damaged(
        path.string(), ": a Git LFS pointer, not the file; run `git lfs pull` or `hf download`");
  }
  if (text.find('\0') != text.npos) {
    return errors::Damaged(
        path.string(), ": it holds a NUL, so it is damaged or in UTF-16; it must be UTF-8 text");
  }
  return text;
}

absl::StatusOr<JsonDocument> ParseJson(std::string_view text) { return JsonBuilder(text).Build(); }

absl::StatusOr<JsonDocument> ParseSettings(std::string_view text, const std::string& file) {
  absl::StatusOr<JsonDocument> json = ParseJson(text);
  if (!json.ok()) {
    std::string plain(text);
    NonFiniteNumbers non_finite = TakeNonFiniteNumbers(plain);
    if (!non_finite.empty()) json = JsonBuilder(plain, std::move(non_finite)).Build();
  }
  if (!json.ok()) return WithContext(json.status(), file);
  if (!(*json)->is_object()) return errors::Damaged(file, ": not a JSON object");
  return json;
}

}  // namespace glyd
