#include "core/text/jinja/value.h"

#include <algorithm>

namespace glyd::jinja {
namespace {

constexpr size_t kMaxUnindexedKeys = 16;

class FunctionObject final : public Object {
 public:
  explicit FunctionObject(std::function<Value(const Arguments&)> call) : call_(std::move(call)) {}

  std::string_view type_name() const override { return "function"; }
  bool callable() const override { return true; }
  Value Call(const Arguments& arguments) override { return call_(arguments); }

 private:
  std::function<Value(const Arguments&)> call_;
};

bool EqualBytes(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  Budget::Scan(a.size());
  return a == b;
}

}  // namespace

struct Value::Sequence {
  Items items;
  size_t read = 0;  // of a generator
};

Value::Value(Kind kind, std::shared_ptr<void> data, int contents_depth)
    : kind_(kind), depth_(static_cast<int16_t>(contents_depth + 1)), data_(std::move(data)) {
  if (depth_ > kMaxValueDepth) {
    Fail(errors::kPastLimit,
         {"a value's nesting is over the limit of ", std::to_string(kMaxValueDepth), " levels"});
  }
}

Value Value::Undefined(const char* before, const Value& name) {
  Value result(Kind::kUndefined, name.is(Kind::kString) ? name.data_ : nullptr);
  result.reason_ = before;
  return result;
}

Value Value::Bool(bool value) {
  Value result(Kind::kBool);
  result.integer_ = value;
  return result;
}

Value Value::Int(int64_t value) {
  Value result(Kind::kInt);
  result.integer_ = value;
  return result;
}

Value Value::Float(double value) {
  Value result(Kind::kFloat);
  result.float_ = value;
  return result;
}

Value Value::LargeInt(double value, std::string_view digits) {
  Value result = Float(value);
  result.data_ = MakeShared<Text>(digits);
  return result;
}

Value Value::String(Text text) {
  Value result(Kind::kString, MakeShared<Text>(std::move(text)));
  result.integer_ = static_cast<int64_t>(CountCodePoints(result.view()));
  return result;
}

Value Value::List(Items items, Kind kind) {
  int16_t depth = 0;
  for (const Value& item : items) depth = std::max(depth, item.depth_);
  return Value(kind, MakeShared<Sequence>(Sequence{std::move(items)}), depth);
}

Value Value::Group(const Value& grouper, const Value& list) {
  Value result = List({grouper, list}, Kind::kTuple);
  result.integer_ = 1;
  return result;
}

Value Value::Of(Dict dict) {
  int16_t depth = 0;
  for (const auto& [key, value] : dict) depth = std::max({depth, key.depth_, value.depth_});
  return Value(Kind::kDict, MakeShared<Dict>(std::move(dict)), depth);
}

Value Value::Of(std::shared_ptr<Object> object, const Value& contents) {
  return Value(Kind::kObject, std::move(object), contents.depth_);
}

Value Value::Function(std::function<Value(const Arguments&)> call, const Value& contents) {
  return Of(MakeShared<FunctionObject>(std::move(call)), contents);
}

std::string_view Value::type_name() const {
  static constexpr std::string_view kNames[] = {"nothing",   "undefined", "none", "bool",  "int",
                                                "float",     "str",       "list", "tuple", "range",
                                                "dict view", "generator", "dict"};
  return is(Kind::kObject) ? data<Object>().type_name() : kNames[static_cast<int>(kind_)];
}

void Value::Expected(std::string_view what) const {
  if (!is(Kind::kUndefined)) Reject("expected ", what, ", not ", type_name());
  if (!data_) Reject(reason_);
  Reject(reason_, " '", data<Text>().view(), "'");
}

int64_t Value::integer() const {
  if (!is_integer()) Expected("an integer");
  return integer_;
}

double Value::number() const {
  if (!is_number()) Expected("a number");
  return is(Kind::kFloat) ? float_ : static_cast<double>(integer_);
}

const Text& Value::text() const {
  if (!is(Kind::kString)) Expected("a string");
  return data<Text>();
}

const Items& Value::items() const {
  if (!has_items()) Expected("a list");
  return data<Sequence>().items;
}

const Dict& Value::dict() const {
  if (!is(Kind::kDict)) Expected("a dict");
  return data<Dict>();
}

Object& Value::object() const {
  if (!is(Kind::kObject)) Expected("a function");
  return data<Object>();
}

bool Value::truthy() const {
  if (kind_ <= Kind::kNone) return false;
  if (is_number()) return number() != 0;
  return is(Kind::kGenerator) || is(Kind::kObject) || length() > 0;
}

size_t Value::length() const {
  if (is(Kind::kUndefined)) return 0;
  if (is(Kind::kString)) return integer_;
  if (is(Kind::kDict)) return dict().size();
  if (!has_items() || is(Kind::kGenerator)) Expected("something with a length");
  return items().size();
}

bool Value::SameAs(const Value& other) const {
  if (kind_ != other.kind_ || is(Kind::kUndefined)) return false;
  return is_number() ? Equal(*this, other) : data_ == other.data_;
}

Value Value::Elements(size_t limit) const {
  Items elements;
  if (is(Kind::kGenerator)) {
    Sequence& source = data<Sequence>();
    while (source.read < source.items.size() && elements.size() < limit) {
      elements.push_back(source.items[source.read++]);
    }
  } else if (has_items()) {
    return *this;
  } else if (is(Kind::kString)) {
    for (size_t start = 0, end; start < text().size() && elements.size() < limit; start = end) {
      end = Advance(view(), start, 1);
      elements.push_back(String(text().Slice(start, end)));
    }
  } else if (is(Kind::kDict)) {
    for (const Dict::Entry& entry : dict()) elements.push_back(entry.first);
  } else if (!is(Kind::kUndefined)) {
    Expected("something to loop over");
  }
  return List(std::move(elements));
}

Value Value::Walk() const {
  Value elements = Elements();
  Budget::Spend(elements.length());
  return elements;
}

Value Value::AsMarkup(bool markup) const {
  Value result = *this;
  result.markup_ = markup;
  return result;
}

const Value* Dict::Find(std::string_view key) const {
  if (size() > kMaxUnindexedKeys) {
    Budget::Scan(key.size());
    const auto found = index_.find(key);
    return found == index_.end() ? nullptr : &entries_[found->second].second;
  }
  for (const auto& [name, value] : entries_) {
    if (name.is(Kind::kString) && EqualBytes(name.view(), key)) return &value;
  }
  return nullptr;
}

const Value* Dict::Find(const Value& key) const {
  if (key.is(Kind::kString)) return Find(key.view());
  for (const auto& [name, value] : entries_) {
    if (Equal(name, key)) return &value;
  }
  return nullptr;
}

void Dict::Set(const Value& key, Value value) {
  if (key.is(Kind::kList) || key.is(Kind::kDict)) key.Expected("a hashable key");
  if (const Value* known = Find(key)) {
    *const_cast<Value*>(known) = std::move(value);
    return;
  }
  entries_.emplace_back(key, std::move(value));
  if (size() <= kMaxUnindexedKeys) return;
  for (size_t i = size() == kMaxUnindexedKeys + 1 ? 0 : size() - 1; i < size(); ++i) {
    if (entries_[i].first.is(Kind::kString)) index_.emplace(entries_[i].first.view(), i);
  }
}

bool Equal(const Value& a, const Value& b) {
  Budget::Descend();
  if (a.is_integer() && b.is_integer()) return a.integer() == b.integer();
  if (a.is_number() && b.is_number()) return a.number() == b.number();
  if (a.kind() != b.kind()) return false;
  if (a.kind() <= Kind::kNone || a.SameAs(b)) return true;
  if (a.is(Kind::kString)) return EqualBytes(a.view(), b.view());
  if (a.is(Kind::kGenerator) || a.is(Kind::kObject) || a.length() != b.length()) return false;
  if (a.has_items()) return std::equal(a.begin(), a.end(), b.begin(), Equal);
  return std::all_of(a.dict().begin(), a.dict().end(), [&](const Dict::Entry& entry) {
    const Value* other = b.dict().Find(entry.first);
    return other && Equal(entry.second, *other);
  });
}

}  // namespace glyd::jinja
