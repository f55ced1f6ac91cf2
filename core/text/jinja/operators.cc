#include "core/text/jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text/jinja/builtins.h"
#include "core/text/jinja/formatting.h"
#include "core/text/jinja/printing.h"

namespace glyd::jinja {
namespace {

[[noreturn]] void Overflow() {
  Fail(errors::kUnsupported, {"integers of more than 64 bits are not supported"});
}

[[noreturn]] void Mismatch(std::string_view symbol, const Value& a, const Value& b) {
  if (a.is(Kind::kUndefined)) a.Expected("");
  if (b.is(Kind::kUndefined)) b.Expected("");
  Reject("cannot apply ", symbol, " to ", a.type_name(), " and ", b.type_name());
}

// Whether both are integers. It fails unless both are numbers.
bool Integers(std::string_view symbol, const Value& a, const Value& b) {
  if (!a.is_number() || !b.is_number()) Mismatch(symbol, a, b);
  return a.is_integer() && b.is_integer();
}

bool ListOrTuple(const Value& a) { return a.is(Kind::kList) || a.is(Kind::kTuple); }

int64_t Product(int64_t a, int64_t b) {
  int64_t product;
  if (__builtin_mul_overflow(a, b, &product)) Overflow();
  return product;
}

Value Repeat(const Value& a, int64_t times) {
  if (a.is(Kind::kString)) {
    Text text;
    text.AppendRepeated(a.text(), times);
    return Value::String(std::move(text));
  }
  Items items;
  for (; times > 0 && a.truthy(); --times) items.insert(items.end(), a.begin(), a.end());
  return Value::List(std::move(items), a.kind());
}

// The quotient rounds down, so the remainder has the divisor's sign.
std::pair<Value, Value> DivideWithRemainder(std::string_view symbol, const Value& a,
                                            const Value& b) {
  const bool integers = Integers(symbol, a, b);
  if (!b.truthy()) Reject("division by zero");
  if (!integers) {
    double rest = std::fmod(a.number(), b.number());
    if (rest != 0 && (rest < 0) != (b.number() < 0)) rest += b.number();
    return {Value::Float(std::round((a.number() - rest) / b.number())),
            Value::Float(std::copysign(rest, b.number()))};
  }
  const int64_t x = a.integer(), y = b.integer();
  if (y == -1) return {Negate(a), Value::Int(0)};
  const bool adjust = x % y != 0 && (x < 0) != (y < 0);
  return {Value::Int(x / y - adjust), Value::Int(x % y + (adjust ? y : 0))};
}

bool LessOrEqual(const Value& a, const Value& b) { return Less(a, b) || Equal(a, b); }

// Where code point `index` of a string starts, counting from the nearer end.
size_t OffsetOf(const Value& string, size_t index) {
  const std::string_view bytes = string.view();
  if (string.length() == bytes.size()) return index;
  size_t back = string.length() - index;
  Budget::Spend(std::min(index, back) / 8);
  if (index <= back) return Advance(bytes, 0, index);
  size_t offset = bytes.size();
  while (back-- > 0) Previous(bytes, offset);
  return offset;
}

Value Substring(const Value& string, size_t start, size_t stop) {
  return Value::String(string.text().Slice(OffsetOf(string, start), OffsetOf(string, stop)));
}

// Absent where there is none.
Value Item(const Value& a, const Value& key) {
  if (a.is(Kind::kDict)) return a.dict().Get(key);
  if (!key.is_integer() || !(a.is_indexed() || a.is(Kind::kString))) return {};
  const auto length = static_cast<int64_t>(a.length());
  const int64_t index = key.integer() + (key.integer() < 0 ? length : 0);
  if (index < 0 || index >= length) return {};
  return a.is_indexed() ? a.items()[index] : Substring(a, index, index + 1);
}

Value Attribute(const Value& a, const Value& name) {
  if (a.is(Kind::kUndefined)) a.Expected("");
  if (!name.is(Kind::kString)) return {};
  if (a.is_group() && name.view() == "grouper") return a.items()[0];
  if (a.is_group() && name.view() == "list") return a.items()[1];
  return a.is(Kind::kObject) ? a.object().Attribute(a, name.view()) : FindMethod(a, name);
}

Value OrUndefined(const Value& found, const Value& key) {
  return found.Or(Value::Undefined("there is no attribute or item", key));
}

}  // namespace

Value Add(const Value& a, const Value& b) {
  if (a.is(Kind::kString) && b.is(Kind::kString)) {
    if (!a.is_markup() && !b.is_markup()) return Concatenate(a, b);
    return Concatenate(EscapeHtml(a), EscapeHtml(b)).AsMarkup();
  }
  if (ListOrTuple(a) && a.kind() == b.kind()) {
    Items items = a.items();
    items.insert(items.end(), b.begin(), b.end());
    return Value::List(std::move(items), a.kind());
  }
  if (!Integers("+", a, b)) return Value::Float(a.number() + b.number());
  int64_t sum;
  if (__builtin_add_overflow(a.integer(), b.integer(), &sum)) Overflow();
  return Value::Int(sum);
}

Value Subtract(const Value& a, const Value& b) {
  if (!Integers("-", a, b)) return Value::Float(a.number() - b.number());
  int64_t difference;
  if (__builtin_sub_overflow(a.integer(), b.integer(), &difference)) Overflow();
  return Value::Int(difference);
}

Value Multiply(const Value& a, const Value& b) {
  if (b.is_integer() && (a.is(Kind::kString) || ListOrTuple(a))) return Repeat(a, b.integer());
  if (a.is_integer() && (b.is(Kind::kString) || ListOrTuple(b))) return Repeat(b, a.integer());
  if (!Integers("*", a, b)) return Value::Float(a.number() * b.number());
  return Value::Int(Product(a.integer(), b.integer()));
}

Value Divide(const Value& a, const Value& b) {
  Integers("/", a, b);
  if (!b.truthy()) Reject("division by zero");
  return Value::Float(a.number() / b.number());
}

Value FloorDivide(const Value& a, const Value& b) { return DivideWithRemainder("//", a, b).first; }

Value Modulo(const Value& a, const Value& b) {
  if (a.is(Kind::kString)) return FormatWithPercent(a.text(), b);
  return DivideWithRemainder("%", a, b).second;
}

Value Power(const Value& a, const Value& b) {
  if (!Integers("**", a, b) || b.integer() < 0) {
    if (!a.truthy() && b.number() < 0) Reject("division by zero");
    return Value::Float(std::pow(a.number(), b.number()));
  }
  int64_t result = 1;
  for (int64_t base = a.integer(), exponent = b.integer(); exponent > 0; exponent /= 2) {
    if (exponent % 2) result = Product(result, base);
    if (exponent > 1) base = Product(base, base);
  }
  return Value::Int(result);
}

Value Concatenate(const Value& a, const Value& b) {
  Text text;
  if (a.is(Kind::kString) && b.is(Kind::kString)) text.Reserve(a.text().size() + b.text().size());
  Print(a, text);
  Print(b, text);
  return Value::String(std::move(text));
}

Value Negate(const Value& a) {
  return a.is_integer() ? Subtract(Value::Int(0), a) : Value::Float(-a.number());
}

Operator FindComparison(std::string_view spelling) {
  using V = const Value&;
  static constexpr std::pair<std::string_view, Operator> kComparisons[] = {
      {"==", [](V a, V b) { return Value::Bool(Equal(a, b)); }},
      {"!=", [](V a, V b) { return Value::Bool(!Equal(a, b)); }},
      {"<", [](V a, V b) { return Value::Bool(Less(a, b)); }},
      {">", [](V a, V b) { return Value::Bool(Less(b, a)); }},
      {"<=", [](V a, V b) { return Value::Bool(LessOrEqual(a, b)); }},
      {">=", [](V a, V b) { return Value::Bool(LessOrEqual(b, a)); }},
      {"in", [](V a, V b) { return Value::Bool(Contains(b, a)); }},
      {"not in", [](V a, V b) { return Value::Bool(!Contains(b, a)); }},
  };
  for (const auto& [name, comparison] : kComparisons) {
    if (name == spelling) return comparison;
  }
  return nullptr;
}

bool Less(const Value& a, const Value& b) {
  Budget::Descend();
  if (a.is(Kind::kString) && b.is(Kind::kString)) {
    Budget::Scan(std::min(a.text().size(), b.text().size()));
    return a.view() < b.view();
  }
  if (ListOrTuple(a) && a.kind() == b.kind()) {
    const auto [x, y] = std::mismatch(a.begin(), a.end(), b.begin(), b.end(), Equal);
    return y != b.end() && (x == a.end() || Less(*x, *y));
  }
  return Integers("<", a, b) ? a.integer() < b.integer() : a.number() < b.number();
}

bool Contains(const Value& container, const Value& item) {
  if (container.is(Kind::kString)) {
    Budget::Scan(container.text().size());
    return Find(container.view(), item.view()) != kNowhere;
  }
  if (container.is(Kind::kDict)) return container.dict().Find(item) != nullptr;
  const Value elements = container.Elements();
  return std::ranges::any_of(elements, [&](const Value& element) { return Equal(element, item); });
}

Value GetAttribute(const Value& a, const Value& name) {
  const Value found = Attribute(a, name);
  return found.is(Kind::kAbsent) ? OrUndefined(Item(a, name), name) : found;
}

Value GetItem(const Value& a, const Value& key) {
  const Value found = Item(a, key);
  return found.is(Kind::kAbsent) ? OrUndefined(Attribute(a, key), key) : found;
}

Value GetSlice(const Value& a, const Value& start, const Value& stop, const Value& step) {
  if (!a.is_indexed() && !a.is(Kind::kString)) a.Expected("a list or a string to slice");
  const auto length = static_cast<int64_t>(a.length());
  const int64_t stride = step.given() ? std::clamp(step.integer(), -length - 1, length + 1) : 1;
  if (stride == 0) Reject("a slice's step cannot be zero");
  const int64_t low = stride > 0 ? 0 : -1, high = length + low;
  const auto bound = [&](const Value& index, int64_t otherwise) {
    if (!index.given()) return otherwise;
    return std::clamp(index.integer() + (index.integer() < 0 ? length : 0), low, high);
  };
  const int64_t first = bound(start, stride > 0 ? low : high);
  const int64_t last = bound(stop, stride > 0 ? high : low);
  if (a.is(Kind::kString) && stride == 1) return Substring(a, first, last);

  const Value elements = a.Elements();
  Items items;
  for (int64_t i = first; stride > 0 ? i < last : i > last; i += stride) {
    items.push_back(elements.items()[i]);
  }
  if (a.is_indexed()) return Value::List(std::move(items), a.kind());
  Text text;
  for (const Value& item : items) text.Append(item.text());
  return Value::String(std::move(text));
}

int64_t Truncate(const Value& number) {
  if (number.is_integer()) return number.integer();
  if (!(std::abs(number.number()) < 0x1p63)) Overflow();
  return static_cast<int64_t>(number.number());
}

Value Pairs(const Dict& dict, Kind kind) {
  Items pairs;
  for (const auto& [key, value] : dict) pairs.push_back(Value::List({key, value}, Kind::kTuple));
  return Value::List(std::move(pairs), kind);
}

Value SortedBy(const Value& items, const Value& keys, bool reverse) {
  Vector<size_t> order(items.length());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return Less(keys.items()[reverse ? b : a], keys.items()[reverse ? a : b]);
  });
  Items sorted;
  for (size_t index : order) sorted.push_back(items.items()[index]);
  return Value::List(std::move(sorted));
}

}  // namespace glyd::jinja
