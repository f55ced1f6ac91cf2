// The values that a template computes with, which behave as Python's do. Copies share their data.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "absl/hash/hash.h"
#include "core/text/jinja/budget.h"
#include "core/text/jinja/text.h"

namespace glyd::jinja {

class Dict;
class Object;
class Value;
struct Arguments;
using Items = Vector<Value>;

enum class Kind : uint8_t {
  kAbsent,  // an optional argument that was left out; templates never see it
  kUndefined,
  kNone,
  kBool,
  kInt,
  kFloat,
  kString,
  kList,
  kTuple,
  kRange,
  kView,       // a dict's keys, values or items
  kGenerator,  // what map and select give: always true, without a length, and used up by reading
  kDict,
  kObject,
};

class Value {
 public:
  Value() {}  // not defaulted, since default arguments below use it before the class is complete

  // Undefined values say why: `before`, which must be a literal, then the string `name`.
  static Value Undefined(const char* before, const Value& name = {});
  static Value None() { return Value(Kind::kNone); }
  static Value Bool(bool value);
  static Value Int(int64_t value);
  static Value Float(double value);
  // An integer past int64_t: it computes as a float, and prints exactly.
  static Value LargeInt(double value, std::string_view digits);
  static Value String(Text text);
  static Value String(std::string_view bytes) { return String(Text(bytes)); }
  static Value List(Items items, Kind kind = Kind::kList);
  // What `groupby` gives: a pair whose halves are also named `grouper` and `list`.
  static Value Group(const Value& grouper, const Value& list);
  static Value Of(Dict dict);
  // `contents` is what the object keeps alive, which counts towards its depth.
  static Value Of(std::shared_ptr<Object> object, const Value& contents = {});
  static Value Function(std::function<Value(const Arguments&)> call, const Value& contents = {});

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool given() const { return !is(Kind::kAbsent) && !is(Kind::kNone); }
  bool is_integer() const { return is(Kind::kBool) || is(Kind::kInt); }
  bool is_number() const { return is_integer() || is(Kind::kFloat); }
  bool is_indexed() const { return kind_ >= Kind::kList && kind_ <= Kind::kRange; }
  bool has_items() const { return kind_ >= Kind::kList && kind_ <= Kind::kGenerator; }
  bool is_group() const { return is(Kind::kTuple) && integer_ != 0; }
  std::string_view type_name() const;
  const Value& Or(const Value& otherwise) const { return is(Kind::kAbsent) ? otherwise : *this; }

  // Each of these fails on a value of another kind.
  int64_t integer() const;
  double number() const;
  const Text& text() const;
  std::string_view view() const { return text().view(); }
  const Items& items() const;
  const Dict& dict() const;
  Object& object() const;
  [[noreturn]] void Expected(std::string_view what) const;

  Items::const_iterator begin() const { return items().begin(); }
  Items::const_iterator end() const { return items().end(); }

  // Python's bool(), len() and `is`.
  bool truthy() const;
  size_t length() const;
  bool SameAs(const Value& other) const;

  // What a loop over this value visits, up to `limit` of a string or generator, as a sequence.
  Value Elements(size_t limit = kNowhere) const;
  // The same, paid for by a caller that will visit them all.
  Value Walk() const;

  // A string that `safe` or `escape` made, which escapes any plain string added to it.
  bool is_markup() const { return markup_; }
  Value AsMarkup(bool markup = true) const;

  // The digits of a LargeInt, or null.
  const Text* digits() const { return is(Kind::kFloat) && data_ ? &data<Text>() : nullptr; }

 private:
  struct Sequence;

  explicit Value(Kind kind, std::shared_ptr<void> data = nullptr, int contents_depth = -1);

  template <class T>
  T& data() const {
    return *static_cast<T*>(data_.get());
  }

  Kind kind_ = Kind::kAbsent;
  bool markup_ = false;
  int16_t depth_ = 0;
  union {
    int64_t integer_ = 0;  // for a string, its length in code points; for a tuple, is_group()
    double float_;
    const char* reason_;
  };
  std::shared_ptr<void> data_;
};

// Keys stay in the order of their first insertion.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  const Value* Find(const Value& key) const;
  const Value* Find(std::string_view key) const;
  // Absent where there is none.
  Value Get(const auto& key) const {
    const Value* found = Find(key);
    return found ? *found : Value();
  }
  void Set(const Value& key, Value value);
  void Set(std::string_view key, Value value) { Set(Value::String(key), std::move(value)); }

  size_t size() const { return entries_.size(); }
  Vector<Entry>::const_iterator begin() const { return entries_.begin(); }
  Vector<Entry>::const_iterator end() const { return entries_.end(); }

 private:
  Vector<Entry> entries_;
  // Where the string keys are, once there are too many to search.
  std::unordered_map<std::string_view, size_t, absl::Hash<std::string_view>, std::equal_to<>,
                     Metered<std::pair<const std::string_view, size_t>>>
      index_;
};

struct Arguments {
  Items positional;
  Dict keywords;

  const Value& operator[](size_t index) const { return positional[index]; }
};

// A function, macro, namespace, loop or cycler.
class Object {
 public:
  virtual ~Object() = default;

  virtual std::string_view type_name() const = 0;
  virtual bool callable() const { return false; }
  virtual Value Call(const Arguments&) { Reject("a ", type_name(), " cannot be called"); }
  // Absent where there is none. `self` is the value that holds this object.
  virtual Value Attribute(const Value& /*self*/, std::string_view /*name*/) { return {}; }
};

bool Equal(const Value& a, const Value& b);

}  // namespace glyd::jinja
