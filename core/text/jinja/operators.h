// Python's operators, and the sandbox's rules for attributes and subscripts.
#pragma once

#include "core/text/jinja/value.h"

namespace glyd::jinja {

using Operator = Value (*)(const Value&, const Value&);

Value Add(const Value& a, const Value& b);
Value Subtract(const Value& a, const Value& b);
Value Multiply(const Value& a, const Value& b);
Value Divide(const Value& a, const Value& b);
Value FloorDivide(const Value& a, const Value& b);
Value Modulo(const Value& a, const Value& b);
Value Power(const Value& a, const Value& b);
Value Concatenate(const Value& a, const Value& b);
Value Negate(const Value& a);

// The comparison with this spelling ("<=", "in", "not in"...), or null.
Operator FindComparison(std::string_view spelling);
bool Less(const Value& a, const Value& b);
bool Contains(const Value& container, const Value& item);

// `a.name` looks for a method first and `a[key]` for an item; each falls back on the other.
Value GetAttribute(const Value& a, const Value& name);
Value GetItem(const Value& a, const Value& key);
Value GetSlice(const Value& a, const Value& start, const Value& stop, const Value& step);

// int(), of a number.
int64_t Truncate(const Value& number);
// A list of (key, value) tuples.
Value Pairs(const Dict& dict, Kind kind = Kind::kList);
// A list of `items` in the stable order of their `keys`.
Value SortedBy(const Value& items, const Value& keys, bool reverse);

}  // namespace glyd::jinja
