// Jinja's tests: what may follow `is`.
#include "core/text/jinja/builtins.h"
#include "core/text/jinja/operators.h"
#include "core/text/jinja/printing.h"
#include "core/text/jinja/strings.h"

namespace glyd::jinja {
namespace {

template <Kind kind>
Value Is(Self self, Args) {
  return Value::Bool(self.is(kind));
}

template <bool value>
Value IsConstant(Self self, Args) {
  return Value::Bool(self.is(Kind::kBool) && self.truthy() == value);
}

template <Case wanted>
Value IsCase(Self self, Args) {
  return Value::Bool(HasCase(ToString(self).view(), wanted));
}

template <char... spelling>
Value Compares(Self self, Args args) {
  static constexpr char kSpelling[] = {spelling..., '\0'};
  return FindComparison(kSpelling)(self, args[0]);
}

Value HasRemainder(const Value& number, const Value& divisor, int remainder) {
  return Value::Bool(Equal(Modulo(number, divisor), Value::Int(remainder)));
}

// Jinja's Undefined has a length, items and a call operator, though using the last two fails.
bool IsSequence(const Value& value) {
  return value.is(Kind::kUndefined) || value.is(Kind::kString) || value.is(Kind::kDict) ||
         value.is_indexed();
}

Value IsCallable(Self self, Args) {
  return Value::Bool(self.is(Kind::kUndefined) ||
                     (self.is(Kind::kObject) && self.object().callable()));
}

constexpr Builtin kTests[] = {
    {"defined", "", [](Self self, Args) { return Value::Bool(!self.is(Kind::kUndefined)); }},
    {"undefined", "", Is<Kind::kUndefined>},
    {"none", "", Is<Kind::kNone>},
    {"string", "", Is<Kind::kString>},
    {"mapping", "", Is<Kind::kDict>},
    {"boolean", "", Is<Kind::kBool>},
    {"integer", "", Is<Kind::kInt>},
    {"float", "", Is<Kind::kFloat>},
    {"number", "", [](Self self, Args) { return Value::Bool(self.is_number()); }},
    {"true", "", IsConstant<true>},
    {"false", "", IsConstant<false>},
    {"sequence", "", [](Self self, Args) { return Value::Bool(IsSequence(self)); }},
    {"iterable", "",
     [](Self self, Args) { return Value::Bool(IsSequence(self) || self.has_items()); }},
    {"callable", "", IsCallable},
    {"escaped", "", [](Self self, Args) { return Value::Bool(self.is_markup()); }},
    {"lower", "", IsCase<Case::kLower>},
    {"upper", "", IsCase<Case::kUpper>},
    {"even", "", [](Self self, Args) { return HasRemainder(self, Value::Int(2), 0); }},
    {"odd", "", [](Self self, Args) { return HasRemainder(self, Value::Int(2), 1); }},
    {"divisibleby", "num", [](Self self, Args args) { return HasRemainder(self, args[0], 0); }},
    {"sameas", "other", [](Self self, Args args) { return Value::Bool(self.SameAs(args[0])); }},
    {"filter", "", [](Self self, Args) { return Value::Bool(FindFilter(ToString(self).view())); }},
    {"test", "", [](Self self, Args) { return Value::Bool(FindTest(ToString(self).view())); }},
    {"in", "seq", Compares<'i', 'n'>},
    {"==", "b", Compares<'=', '='>},
    {"eq", "b", Compares<'=', '='>},
    {"equalto", "b", Compares<'=', '='>},
    {"!=", "b", Compares<'!', '='>},
    {"ne", "b", Compares<'!', '='>},
    {"<", "b", Compares<'<'>},
    {"lt", "b", Compares<'<'>},
    {"lessthan", "b", Compares<'<'>},
    {"<=", "b", Compares<'<', '='>},
    {"le", "b", Compares<'<', '='>},
    {">", "b", Compares<'>'>},
    {"gt", "b", Compares<'>'>},
    {"greaterthan", "b", Compares<'>'>},
    {">=", "b", Compares<'>', '='>},
    {"ge", "b", Compares<'>', '='>},
};

}  // namespace

const Builtin* FindTest(std::string_view name) { return FindBuiltin(kTests, name); }

}  // namespace glyd::jinja
