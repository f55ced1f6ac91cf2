// The methods of Python's strings, lists and dicts.
#include <algorithm>

#include "absl/algorithm/container.h"
#include "core/text/jinja/builtins.h"
#include "core/text/jinja/formatting.h"
#include "core/text/jinja/operators.h"
#include "core/text/jinja/strings.h"

namespace glyd::jinja {
namespace {

int64_t CountOrAll(const Value& count) { return count.Or(Value::Int(-1)).integer(); }

// The part of a string that a method's `start` and `end` arguments select.
Value Window(Self self, Args args) {
  return args[1].given() || args[2].given() ? GetSlice(self, args[1], args[2], {}) : self;
}

template <Ends ends>
Value StripMethod(Self self, Args args) {
  return Strip(self.text(), args[0], ends);
}

template <Ends ends>
Value PadMethod(Self self, Args args) {
  return Pad(self, args[0].integer(), args[1].Or(Value::String(" ")).text(), ends);
}

template <Case wanted>
Value CaseMethod(Self self, Args) {
  return ChangeCase(self.text(), wanted);
}

template <bool from_right>
Value SplitMethod(Self self, Args args) {
  return Split(self.text(), args[0], CountOrAll(args[1]), from_right);
}

template <bool from_right>
Value Partition(Self self, Args args) {
  const std::string_view separator = args[0].view();
  if (separator.empty()) Reject("the separator is empty");
  size_t begin = from_right ? FindLast(self.view(), separator) : Find(self.view(), separator);
  size_t end = begin + separator.size();
  if (begin == kNowhere) begin = end = from_right ? 0 : self.text().size();
  const auto part = [&](size_t from, size_t to) {
    return Value::String(self.text().Slice(from, to));
  };
  return Value::List({part(0, begin), part(begin, end), part(end, kNowhere)}, Kind::kTuple);
}

template <bool at_end>
Value HasAffix(Self self, Args args) {
  const Value window = Window(self, args);
  for (const Value& affix : args[0].is(Kind::kTuple) ? args[0] : Value::List({args[0]})) {
    Budget::Scan(affix.text().size());
    if (at_end ? window.view().ends_with(affix.view()) : window.view().starts_with(affix.view())) {
      return Value::Bool(true);
    }
  }
  return Value::Bool(false);
}

Value RemovePrefix(Self self, Args args) {
  if (!self.view().starts_with(args[0].view())) return self;
  return Value::String(self.text().Slice(args[0].text().size()));
}

Value RemoveSuffix(Self self, Args args) {
  if (!self.view().ends_with(args[0].view())) return self;
  return Value::String(self.text().Slice(0, self.text().size() - args[0].text().size()));
}

template <bool last, bool required>
Value FindMethodOfString(Self self, Args args) {
  const Value window = Window(self, args);
  const size_t at =
      last ? FindLast(window.view(), args[0].view()) : Find(window.view(), args[0].view());
  if (at == kNowhere && required) Reject("the substring is not there");
  if (at == kNowhere) return Value::Int(-1);
  const size_t skipped = args[1].given() ? GetSlice(self, {}, args[1], {}).length() : 0;
  return Value::Int(static_cast<int64_t>(skipped + CountCodePoints(window.view().substr(0, at))));
}

Value CountSubstrings(Self self, Args args) {
  const Value window = Window(self, args);
  const std::string_view part = args[0].view();
  if (part.empty()) return Value::Int(static_cast<int64_t>(window.length()) + 1);
  int64_t count = 0;
  for (size_t at = 0; (at = Find(window.view(), part, at)) != kNowhere; at += part.size()) ++count;
  return Value::Int(count);
}

template <bool (*belongs)(char32_t)>
Value ConsistsOf(Self self, Args) {
  Budget::Spend(self.text().size() / 4);
  for (size_t at = 0; at < self.text().size();) {
    if (!belongs(Next(self.view(), at))) return Value::Bool(false);
  }
  return Value::Bool(self.truthy());
}

Value JoinMethod(Self self, Args args) {
  const Value items = args[0].Walk();
  for (const Value& item : items) {
    if (!item.is(Kind::kString)) item.Expected("a string to join");
  }
  return Join(self.text(), items);
}

Value ReplaceMethod(Self self, Args args) {
  return Replace(self.text(), args[0].view(), args[1].text(), CountOrAll(args[2]));
}

Value ZeroFill(Self self, Args args) {
  const size_t sign = self.view().starts_with('-') || self.view().starts_with('+');
  const int64_t width = std::max<int64_t>(args[0].integer(), 0) - static_cast<int64_t>(sign);
  return Concatenate(Value::String(self.text().Slice(0, sign)),
                     Pad(Value::String(self.text().Slice(sign)), width, Text("0"), Ends::kLeft));
}

constexpr Builtin kStringMethods[] = {
    {"strip", "chars?", StripMethod<Ends::kBoth>},
    {"lstrip", "chars?", StripMethod<Ends::kLeft>},
    {"rstrip", "chars?", StripMethod<Ends::kRight>},
    {"split", "sep? maxsplit?", SplitMethod<false>},
    {"rsplit", "sep? maxsplit?", SplitMethod<true>},
    {"splitlines", "keepends?",
     [](Self self, Args args) { return SplitLines(self.text(), args[0].truthy()); }},
    {"partition", "sep", Partition<false>},
    {"rpartition", "sep", Partition<true>},
    {"startswith", "prefix start? end?", HasAffix<false>},
    {"endswith", "suffix start? end?", HasAffix<true>},
    {"removeprefix", "prefix", RemovePrefix},
    {"removesuffix", "suffix", RemoveSuffix},
    {"find", "sub start? end?", FindMethodOfString<false, false>},
    {"rfind", "sub start? end?", FindMethodOfString<true, false>},
    {"index", "sub start? end?", FindMethodOfString<false, true>},
    {"rindex", "sub start? end?", FindMethodOfString<true, true>},
    {"count", "sub start? end?", CountSubstrings},
    {"replace", "old new count?", ReplaceMethod},
    {"join", "iterable", JoinMethod},
    {"format", "*", [](Self self, Args args) { return FormatWithBraces(self.text(), args); }},
    {"lower", "", CaseMethod<Case::kLower>},
    {"upper", "", CaseMethod<Case::kUpper>},
    {"capitalize", "", CaseMethod<Case::kCapitalized>},
    {"title", "", CaseMethod<Case::kTitle>},
    {"ljust", "width fillchar?", PadMethod<Ends::kRight>},
    {"rjust", "width fillchar?", PadMethod<Ends::kLeft>},
    {"center", "width fillchar?", PadMethod<Ends::kBoth>},
    {"zfill", "width", ZeroFill},
    {"isspace", "", ConsistsOf<IsSpace>},
    {"isalpha", "", ConsistsOf<IsLetter>},
    {"isalnum", "", ConsistsOf<IsLetterOrNumber>},
    {"isdigit", "", ConsistsOf<IsDigit>},
    {"isdecimal", "", ConsistsOf<IsDigit>},
    {"isascii", "",
     [](Self self, Args) { return Value::Bool(self.length() == self.text().size()); }},
    {"islower", "",
     [](Self self, Args) { return Value::Bool(HasCase(self.view(), Case::kLower)); }},
    {"isupper", "",
     [](Self self, Args) { return Value::Bool(HasCase(self.view(), Case::kUpper)); }},
};

Value Copy(Self self, Args) { return self; }

Value CountItems(Self self, Args args) {
  return Value::Int(std::ranges::count_if(self, [&](Self item) { return Equal(item, args[0]); }));
}

Value IndexOfItem(Self self, Args args) {
  const auto found = std::ranges::find_if(self, [&](Self item) { return Equal(item, args[0]); });
  if (found == self.end()) Reject("the item is not in the list");
  return Value::Int(found - self.begin());
}

constexpr Builtin kListMethods[] = {
    {"copy", "", Copy},
    {"count", "value", CountItems},
    {"index", "value", IndexOfItem},
};

Value Get(Self self, Args args) { return self.dict().Get(args[0]).Or(args[1]).Or(Value::None()); }

template <Value Dict::Entry::*part>
Value View(Self self, Args) {
  Items items;
  for (const Dict::Entry& entry : self.dict()) items.push_back(entry.*part);
  return Value::List(std::move(items), Kind::kView);
}

constexpr Builtin kDictMethods[] = {
    {"copy", "", Copy},
    {"get", "key default?", Get},
    {"items", "", [](Self self, Args) { return Pairs(self.dict(), Kind::kView); }},
    {"keys", "", View<&Dict::Entry::first>},
    {"values", "", View<&Dict::Entry::second>},
};

constexpr std::string_view kOtherStringMethods[] = {
    "casefold",    "encode",  "expandtabs", "format_map", "isidentifier", "isnumeric",
    "isprintable", "istitle", "maketrans",  "swapcase",   "translate"};
constexpr std::string_view kListChanges[] = {"append", "clear",  "extend",  "insert",
                                             "pop",    "remove", "reverse", "sort"};
constexpr std::string_view kDictChanges[] = {"clear", "pop", "popitem", "setdefault", "update"};

}  // namespace

Value FindMethod(const Value& self, const Value& name) {
  std::span<const Builtin> methods;
  if (self.is(Kind::kString)) methods = kStringMethods;
  if (self.is_indexed()) methods = kListMethods;
  if (self.is(Kind::kDict)) methods = kDictMethods;
  if (const Builtin* method = FindBuiltin(methods, name.view())) {
    return Value::Function([self, method](Args args) { return (*method)(self, args); }, self);
  }
  if ((self.is(Kind::kList) && absl::c_linear_search(kListChanges, name.view())) ||
      (self.is(Kind::kDict) && absl::c_linear_search(kDictChanges, name.view()))) {
    return Value::Undefined("a template may not change a list or dict with", name);
  }
  if (!self.is(Kind::kString) || !absl::c_linear_search(kOtherStringMethods, name.view()))
    return {};
  return Value::Function([name](Args) -> Value {
    Fail(errors::kUnsupported, {"the method '", name.view(), "' is not supported"});
  });
}

}  // namespace glyd::jinja
