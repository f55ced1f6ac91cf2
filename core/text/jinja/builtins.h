// Jinja's filters, tests and global functions, and Python's methods.
#pragma once

#include <ctime>
#include <span>

#include "core/text/jinja/value.h"

namespace glyd::jinja {

struct Builtin {
  std::string_view name;
  // Names between spaces, with "?" after the optional ones. `run` gets one positional argument for
  // each, absent if it was left out. "*" passes the arguments on as they are.
  std::string_view parameters;
  Value (*run)(const Value& self, const Arguments& arguments);

  Value operator()(const Value& self, const Arguments& arguments) const;
};

// Shorthands for the tables of builtins.
using Self = const Value&;
using Args = const Arguments&;

// Null where there is none.
const Builtin* FindBuiltin(std::span<const Builtin> table, std::string_view name);
const Builtin* FindFilter(std::string_view name);
const Builtin* FindTest(std::string_view name);
std::span<const Builtin> SequenceFilters();

// These fail on an unknown name only when they run, as Jinja's do in a branch that is not taken.
Value ApplyFilter(std::string_view name, const Value& self, const Arguments& arguments);
Value ApplyTest(std::string_view name, const Value& self, const Arguments& arguments);

// The method `name` of a string, list or dict, bound to it. Absent where there is none.
Value FindMethod(const Value& self, const Value& name);

// What namespace() makes: the only value that a template can change.
class Namespace final : public Object {
 public:
  explicit Namespace(Dict attributes) : attributes_(std::move(attributes)) {}

  std::string_view type_name() const override { return "namespace"; }
  Value Attribute(const Value&, std::string_view name) override { return attributes_.Get(name); }
  void Set(const Value& name, Value value) { attributes_.Set(name, std::move(value)); }
  void Clear() { attributes_ = {}; }

 private:
  Dict attributes_;
};

// The global functions of one rendering.
class Globals {
 public:
  explicit Globals(const std::tm& now);
  Globals(const Globals&) = delete;
  Globals& operator=(const Globals&) = delete;
  ~Globals();

  const Value* Find(std::string_view name) const { return functions_.Find(name); }

 private:
  Dict functions_;
  // Namespaces can form cycles and chains of any length, so they are all emptied at the end.
  Vector<std::shared_ptr<Namespace>> namespaces_;
};

}  // namespace glyd::jinja
