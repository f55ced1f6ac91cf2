// Jinja's filters of lists and dicts.
#include <algorithm>
#include <charconv>

#include "core/text/jinja/builtins.h"
#include "core/text/jinja/operators.h"
#include "core/text/jinja/printing.h"
#include "core/text/jinja/strings.h"

namespace glyd::jinja {
namespace {

template <class Function>
Value Transform(const Value& items, Function function, Kind kind = Kind::kList) {
  Items results;
  for (const Value& item : items.Walk()) results.push_back(function(item));
  return Value::List(std::move(results), kind);
}

// What `attribute`, such as "function.name" or "0", names in each item; without one, the item.
Value Pluck(const Value& items, const Value& attribute, const Value& otherwise = {}) {
  if (!attribute.given()) return items.Walk();
  Value path = Value::List({attribute});
  if (attribute.is(Kind::kString)) {
    path = Transform(Split(attribute.text(), Value::String("."), -1, false), [](Self part) {
      uint32_t index;
      const char* end = part.view().data() + part.text().size();
      const auto result = std::from_chars(part.view().data(), end, index);
      return result.ec == std::errc() && result.ptr == end ? Value::Int(index) : part;
    });
  }
  return Transform(items, [&](Value item) {
    for (const Value& key : path.Walk()) {
      item = GetItem(item, key);
      if (item.is(Kind::kUndefined) && otherwise.given()) item = otherwise;
    }
    return item;
  });
}

// What items are compared by.
Value Keys(const Value& items, const Value& attribute, const Value& case_sensitive,
           const Value& otherwise = {}) {
  return Transform(Pluck(items, attribute, otherwise), [&](Self key) {
    const bool fold = key.is(Kind::kString) && !case_sensitive.truthy();
    return fold ? ChangeCase(key.text(), Case::kLower) : key;
  });
}

// The arguments that go on to another filter or test.
Arguments After(size_t count, Args args) {
  return {{args.positional.begin() + static_cast<ptrdiff_t>(count), args.positional.end()},
          args.keywords};
}

Value Map(Self self, Args args) {
  if (!self.truthy()) return Value::List({}, Kind::kGenerator);
  if (args.positional.empty()) {
    const Value* attribute = args.keywords.Find("attribute");
    if (!attribute) Reject("map() needs a filter or an attribute");
    const Value values = Pluck(self, *attribute, args.keywords.Get("default"));
    return Value::List(values.items(), Kind::kGenerator);
  }
  const Arguments rest = After(1, args);
  return Transform(
      self, [&](Self item) { return ApplyFilter(args[0].view(), item, rest); }, Kind::kGenerator);
}

template <bool keep, bool by_attribute>
Value Select(Self self, Args args) {
  if (!self.truthy()) return Value::List({}, Kind::kGenerator);
  if (by_attribute && args.positional.empty()) Reject("the attribute's name is missing");
  const size_t test = by_attribute;
  const bool has_test = args.positional.size() > test;
  const Arguments rest = After(test + has_test, args);
  const Value items = self.Elements(), subjects = Pluck(items, by_attribute ? args[0] : Value());
  Items kept;
  for (size_t i = 0; i < items.length(); ++i) {
    const Value& subject = subjects.items()[i];
    if ((has_test ? ApplyTest(args[test].view(), subject, rest) : subject).truthy() == keep) {
      kept.push_back(items.items()[i]);
    }
  }
  return Value::List(std::move(kept), Kind::kGenerator);
}

Value Sort(Self self, Args args) {
  Value items = self.Elements();
  const Value attributes = args[2].is(Kind::kString)
                               ? Split(args[2].text(), Value::String(","), -1, false)
                               : Value::List({args[2]});
  // The sort is stable, so the first attribute goes last. A key in a list need only be equal to
  // another, not ordered, as in Jinja.
  for (size_t i = attributes.length(); i-- > 0;) {
    const Value keys = Transform(Keys(items, attributes.items()[i], args[1]),
                                 [](Self key) { return Value::List({key}); });
    items = SortedBy(items, keys, args[0].truthy());
  }
  return items;
}

Value DictSort(Self self, Args args) {
  const Value by = args[1].Or(Value::String("key")), pairs = Pairs(self.dict());
  if (by.view() != "key" && by.view() != "value") Reject("dictsort() sorts by key or by value");
  return SortedBy(pairs, Keys(pairs, Value::Int(by.view() == "value"), args[0]), args[2].truthy());
}

Value Unique(Self self, Args args) {
  const Value items = self.Elements(), keys = Keys(items, args[1], args[0]);
  Dict seen;
  Items kept;
  for (size_t i = 0; i < items.length(); ++i) {
    seen.Set(keys.items()[i], {});
    if (seen.size() > kept.size()) kept.push_back(items.items()[i]);
  }
  return Value::List(std::move(kept), Kind::kGenerator);
}

Value GroupBy(Self self, Args args) {
  Value items = self.Elements();
  items = SortedBy(items, Keys(items, args[0], args[2], args[1]), false);
  const Value keys = Keys(items, args[0], args[2], args[1]), names = Pluck(items, args[0], args[1]);
  Items groups;
  for (size_t start = 0, end; start < items.length(); start = end) {
    Items group = {items.items()[start]};
    for (end = start + 1; end < items.length() && Equal(keys.items()[end], keys.items()[start]);
         ++end) {
      group.push_back(items.items()[end]);
    }
    groups.push_back(Value::Group(names.items()[start], Value::List(std::move(group))));
  }
  return Value::List(std::move(groups));
}

Value NoItem() { return Value::Undefined("the sequence is empty"); }

template <bool largest>
Value Extreme(Self self, Args args) {
  const Value items = self.Elements(), keys = Keys(items, args[1], args[0]);
  const auto found = largest ? std::max_element(keys.begin(), keys.end(), Less)
                             : std::min_element(keys.begin(), keys.end(), Less);
  return found == keys.end() ? NoItem() : items.items()[found - keys.begin()];
}

Value First(Self self, Args) {
  const Value items = self.Elements(1);
  return items.truthy() ? items.items().front() : NoItem();
}

Value Last(Self self, Args) {
  if (self.length() == 0) return NoItem();
  return self.is(Kind::kString) ? GetItem(self, Value::Int(-1)) : self.Elements().items().back();
}

Value Reverse(Self self, Args) {
  if (self.is(Kind::kString)) return GetSlice(self, {}, {}, Value::Int(-1));
  Items items = self.Elements().items();
  std::reverse(items.begin(), items.end());
  return Value::List(std::move(items), self.is(Kind::kGenerator) ? Kind::kList : Kind::kGenerator);
}

Value Sum(Self self, Args args) {
  Value total = args[1].Or(Value::Int(0));
  for (const Value& item : Pluck(self, args[0])) total = Add(total, item);
  return total;
}

Value Batch(Self self, Args args) {
  const int64_t size = args[0].integer();
  Items batches, batch;
  const auto full = [&] { return static_cast<int64_t>(batch.size()) >= size; };
  for (const Value& item : self.Walk()) {
    if (size > 0 && full()) batches.push_back(Value::List(std::exchange(batch, {})));
    batch.push_back(item);
  }
  while (!batch.empty() && args[1].given() && !full()) batch.push_back(args[1]);
  if (!batch.empty()) batches.push_back(Value::List(std::move(batch)));
  return Value::List(std::move(batches), Kind::kGenerator);
}

Value JoinFilter(Self self, Args args) {
  return Join(ToString(args[0].Or(Value::String(""))).text(), Pluck(self, args[1]));
}

Value ItemsFilter(Self self, Args) {
  if (self.is(Kind::kUndefined)) return Value::List({}, Kind::kGenerator);
  return Pairs(self.dict(), Kind::kGenerator);
}

constexpr Builtin kSequenceFilters[] = {
    {"batch", "linecount fill_with?", Batch},
    {"dictsort", "case_sensitive? by? reverse?", DictSort},
    {"first", "", First},
    {"groupby", "attribute default? case_sensitive?", GroupBy},
    {"items", "", ItemsFilter},
    {"join", "d? attribute?", JoinFilter},
    {"last", "", Last},
    {"list", "", [](Self self, Args) { return Value::List(self.Elements().items()); }},
    {"map", "*", Map},
    {"max", "case_sensitive? attribute?", Extreme<true>},
    {"min", "case_sensitive? attribute?", Extreme<false>},
    {"reject", "*", Select<false, false>},
    {"rejectattr", "*", Select<false, true>},
    {"reverse", "", Reverse},
    {"select", "*", Select<true, false>},
    {"selectattr", "*", Select<true, true>},
    {"sort", "reverse? case_sensitive? attribute?", Sort},
    {"sum", "attribute? start?", Sum},
    {"unique", "case_sensitive? attribute?", Unique},
};

}  // namespace

std::span<const Builtin> SequenceFilters() { return kSequenceFilters; }

}  // namespace glyd::jinja
