// How builtins are called, and the global functions.
#include "core/text/jinja/builtins.h"

#include <algorithm>

#include "core/text/jinja/formatting.h"
#include "core/text/jinja/operators.h"
#include "core/text/jinja/printing.h"

namespace glyd::jinja {
namespace {

constexpr size_t kMaxRange = 100'000;  // as in Jinja's sandbox

Value Range(Self, Args args) {
  const Value start = args[1].given() ? args[0] : Value::Int(0);
  const int64_t stop = args[1].Or(args[0]).integer();
  const int64_t step = args[2].Or(Value::Int(1)).integer();
  if (step == 0) Reject("a range's step cannot be zero");
  Items items;
  for (int64_t i = start.integer(); step > 0 ? i < stop : i > stop;) {
    if (items.size() == kMaxRange) {
      Fail(errors::kPastLimit,
           {"a range is over the limit of ", std::to_string(kMaxRange), " items"});
    }
    items.push_back(Value::Int(i));
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return Value::List(std::move(items), Kind::kRange);
}

Dict MakeDict(Args args) {
  if (args.positional.size() > 1) Reject("expected at most one positional argument");
  Dict dict;
  for (const Value& source : args.positional) {
    for (const Value& item : source.is(Kind::kDict) ? Pairs(source.dict()) : source.Walk()) {
      const Value pair = item.Elements();
      if (pair.length() != 2) Reject("expected pairs of a key and a value");
      dict.Set(pair.items()[0], pair.items()[1]);
    }
  }
  for (const auto& [key, value] : args.keywords) dict.Set(key, value);
  return dict;
}

Value Joiner(Self, Args args) {
  const Value separator = args[0].Or(Value::String(", "));
  return Value::Function(
      [separator, used = false](Args) mutable {
        return std::exchange(used, true) ? separator : Value::String("");
      },
      separator);
}

class Cycler final : public Object {
 public:
  explicit Cycler(Value items) : items_(std::move(items)) {}

  static Value Make(Self, Args args) {
    if (args.positional.empty()) Reject("cycler() needs an item");
    const Value items = Value::List(args.positional);
    return Value::Of(MakeShared<Cycler>(items), items);
  }

  std::string_view type_name() const override { return "cycler"; }

  Value Attribute(const Value& self, std::string_view name) override {
    if (name == "current") return At(position_);
    if (name == "next")
      return Value::Function([self, this](Args) { return At(position_++); }, self);
    if (name != "reset") return {};
    return Value::Function(
        [self, this](Args) {
          position_ = 0;
          return Value::None();
        },
        self);
  }

 private:
  Value At(size_t position) const { return items_.items()[position % items_.length()]; }

  Value items_;
  size_t position_ = 0;
};

constexpr Builtin kFunctions[] = {
    {"cycler", "*", Cycler::Make},
    {"dict", "*", [](Self, Args args) { return Value::Of(MakeDict(args)); }},
    {"joiner", "sep?", Joiner},
    {"raise_exception", "message",
     [](Self, Args args) -> Value { Reject(ToString(args[0]).view()); }},
    {"range", "start stop? step?", Range},
};

constexpr Builtin kStrftimeNow = {"strftime_now", "format",
                                  [](Self, Args args) { return args[0]; }};

}  // namespace

Value Builtin::operator()(const Value& self, const Arguments& arguments) const {
  Budget::Descend();
  if (self.is(Kind::kString)) Budget::Scan(self.text().size());
  if (parameters == "*") return run(self, arguments);
  Arguments bound;
  size_t keywords_used = 0;
  for (size_t start = 0, end; start < parameters.size(); start = end + 1) {
    end = std::min(parameters.find(' ', start), parameters.size());
    const bool optional = parameters[end - 1] == '?';
    const std::string_view parameter = parameters.substr(start, end - start - optional);
    const size_t index = bound.positional.size();
    const bool by_position = index < arguments.positional.size();
    const Value* value = by_position ? &arguments[index] : arguments.keywords.Find(parameter);
    if (!value && !optional) Reject(name, "() needs the argument '", parameter, "'");
    keywords_used += value && !by_position;
    bound.positional.push_back(value ? *value : Value());
  }
  if (arguments.positional.size() > bound.positional.size() ||
      keywords_used < arguments.keywords.size()) {
    Reject(name, "() got an argument that it does not take");
  }
  return run(self, bound);
}

const Builtin* FindBuiltin(std::span<const Builtin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Builtin::name);
  return found == table.end() ? nullptr : &*found;
}

Value ApplyFilter(std::string_view name, const Value& self, const Arguments& arguments) {
  const Builtin* filter = FindFilter(name);
  if (!filter) Fail(errors::kUnsupported, {"the filter '", name, "' is not supported"});
  return (*filter)(self, arguments);
}

Value ApplyTest(std::string_view name, const Value& self, const Arguments& arguments) {
  const Builtin* test = FindTest(name);
  if (!test) Fail(errors::kUnsupported, {"the test '", name, "' is not supported"});
  return (*test)(self, arguments);
}

Globals::Globals(const std::tm& now) {
  const auto define = [&](std::string_view name, std::function<Value(Args)> call) {
    functions_.Set(name, Value::Function(std::move(call)));
  };
  for (const Builtin& function : kFunctions) {
    define(function.name, [&function](Args args) { return function({}, args); });
  }
  define("strftime_now",
         [now](Args args) { return FormatTime(kStrftimeNow({}, args).text(), now); });
  define("namespace", [this](Args args) {
    return Value::Of(namespaces_.emplace_back(MakeShared<Namespace>(MakeDict(args))));
  });
}

Globals::~Globals() {
  for (const std::shared_ptr<Namespace>& space : namespaces_) space->Clear();
}

}  // namespace glyd::jinja
