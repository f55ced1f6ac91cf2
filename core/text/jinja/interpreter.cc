// Runs a parsed template.
#include "absl/base/attributes.h"
#include "absl/cleanup/cleanup.h"
#include "core/text/jinja/builtins.h"
#include "core/text/jinja/loop.h"
#include "core/text/jinja/printing.h"
#include "core/text/jinja/syntax.h"

namespace glyd::jinja {
namespace {

// The variables of the template, or of one pass through a loop, macro or block. A scope is owned
// by the code that runs in it, and macros refer to theirs weakly, so there are no cycles.
struct Scope : std::enable_shared_from_this<Scope> {
  explicit Scope(const Scope* parent) : parent(parent) {}

  const Scope* parent;
  Dict variables;
};

// How a statement ended.
enum class Flow { kNormal, kBreak, kContinue };

// Evaluate and Execute recurse, so their cases are kept out of line, and out of their stack frames.
class Interpreter {
 public:
  Interpreter(const Dict& variables, const std::tm& now, int64_t max_output_bytes)
      : variables_(variables), globals_(now), max_output_bytes_(max_output_bytes) {}

  Flow Execute(const Body& body, Scope& scope, Text& out) {
    Budget::Descend();
    for (const Statement* statement : body) {
      Budget::AtLine(statement->line);
      if (const Flow flow = Execute(*statement, scope, out); flow != Flow::kNormal) return flow;
    }
    return Flow::kNormal;
  }

 private:
  Flow Execute(const Statement& statement, Scope& scope, Text& out) {
    switch (statement.type) {
      case Statement::kPrint:
        Write(Evaluate(*statement.expression, scope), out);
        break;
      case Statement::kSet:
        Assign(*statement.target, Evaluate(*statement.expression, scope), scope);
        break;
      case Statement::kMacro:
        Assign(*statement.target, MakeMacro(statement, scope), scope);
        break;
      case Statement::kCall:
        Write(Call(*statement.expression, scope, MakeMacro(statement, scope)), out);
        break;
      case Statement::kIf:
        return ExecuteIf(statement, scope, out);
      case Statement::kFor:
        return ExecuteFor(statement, Evaluate(*statement.expression, scope), 0, scope, out);
      case Statement::kBlock:
        return ExecuteBlock(statement, scope, out);
      case Statement::kWith:
        return ExecuteWith(statement, scope, out);
      case Statement::kBreak:
        return Flow::kBreak;
      case Statement::kContinue:
        return Flow::kContinue;
    }
    return Flow::kNormal;
  }

  ABSL_ATTRIBUTE_NOINLINE void Write(const Value& value, Text& out) const {
    Print(value, out);
    if (static_cast<int64_t>(out.size()) <= max_output_bytes_) return;
    Fail(errors::kPastLimit,
         {"the output is over the limit of ", std::to_string(max_output_bytes_), " bytes"});
  }

  Flow ExecuteIf(const Statement& statement, Scope& scope, Text& out) {
    for (const Statement::Branch& branch : statement.branches) {
      if (!branch.condition || Evaluate(*branch.condition, scope).truthy()) {
        return Execute(branch.body, scope, out);
      }
    }
    return Flow::kNormal;
  }

  ABSL_ATTRIBUTE_NOINLINE Flow ExecuteFor(const Statement& statement, const Value& source,
                                          int depth, Scope& scope, Text& out) {
    const auto enter = [&](const Value& item) {
      std::shared_ptr<Scope> inner = MakeShared<Scope>(&scope);
      Assign(*statement.target, item, *inner);
      return inner;
    };
    Loop::Hooks hooks;
    if (statement.condition) {
      hooks.accepts = [&](const Value& item) {
        return Evaluate(*statement.condition, *enter(item)).truthy();
      };
    }
    if (statement.recursive) {
      hooks.recurse = [&](const Value& children) {
        Text text;
        ExecuteFor(statement, children, depth + 1, scope, text);
        return Value::String(std::move(text));
      };
    }
    const Value items = source.Elements();
    const std::shared_ptr<Loop> loop = MakeShared<Loop>(items, depth, hooks);
    const absl::Cleanup finish = [&] { loop->Finish(); };
    // Jinja runs the `else` unless some pass reached the end of the body.
    bool completed = false;
    for (Value item; !(item = loop->Advance()).is(Kind::kAbsent);) {
      const std::shared_ptr<Scope> inner = enter(item);
      inner->variables.Set(loop_name_, Value::Of(loop, items));
      const Flow flow = Execute(statement.body, *inner, out);
      if (flow == Flow::kBreak) break;
      completed |= flow == Flow::kNormal;
    }
    return completed ? Flow::kNormal
                     : Execute(statement.otherwise, *MakeShared<Scope>(&scope), out);
  }

  ABSL_ATTRIBUTE_NOINLINE Flow ExecuteBlock(const Statement& statement, Scope& scope, Text& out) {
    const std::shared_ptr<Scope> inner = MakeShared<Scope>(&scope);
    Text text;
    if (const Flow flow = Execute(statement.body, *inner, text); flow != Flow::kNormal) return flow;
    inner->variables.Set(block_text_name_, Value::String(std::move(text)));
    const Value value = Evaluate(*statement.expression, *inner);
    if (statement.target) {
      Assign(*statement.target, value, scope);
    } else {
      Write(value, out);
    }
    return Flow::kNormal;
  }

  ABSL_ATTRIBUTE_NOINLINE Flow ExecuteWith(const Statement& statement, Scope& scope, Text& out) {
    const std::shared_ptr<Scope> inner = MakeShared<Scope>(&scope);
    Assign(*statement.target, Evaluate(*statement.expression, scope), *inner);
    return Execute(statement.body, *inner, out);
  }

  ABSL_ATTRIBUTE_NOINLINE void Assign(const Expression& target, const Value& value, Scope& scope) {
    Budget::Descend();
    if (target.type == Expression::kVariable) return scope.variables.Set(target.value, value);
    if (target.type == Expression::kTuple) {
      const Value items = value.Elements();
      if (items.length() != target.operands.size()) {
        Reject("cannot unpack ", std::to_string(items.length()), " values into ",
               std::to_string(target.operands.size()));
      }
      for (size_t i = 0; i < items.length(); ++i) Assign(target[i], items.items()[i], scope);
      return;
    }
    const Value owner = Evaluate(target[0], scope);
    auto* space = owner.is(Kind::kObject) ? dynamic_cast<Namespace*>(&owner.object()) : nullptr;
    if (!space) owner.Expected("a namespace");
    space->Set(target[1].value, value);
  }

  ABSL_ATTRIBUTE_NOINLINE Value MakeMacro(const Statement& macro, Scope& scope) {
    return Value::Function(
        [this, &macro, home = scope.weak_from_this()](const Arguments& arguments) {
          if (home.expired())
            Fail(errors::kUnsupported, {"a macro cannot be called outside its scope"});
          const std::shared_ptr<Scope> inner = MakeShared<Scope>(home.lock().get());
          BindParameters(macro, arguments, *inner);
          Text text;
          Execute(macro.body, *inner, text);
          return Value::String(std::move(text));
        });
  }

  ABSL_ATTRIBUTE_NOINLINE void BindParameters(const Statement& macro, const Arguments& arguments,
                                              Scope& scope) {
    const size_t by_position = std::min(arguments.positional.size(), macro.parameters.size());
    Dict& variables = scope.variables;
    Dict open;  // the parameters that a keyword may still give
    for (size_t i = 0; i < macro.parameters.size(); ++i) {
      const Value& name = macro.parameters[i]->value;
      variables.Set(name,
                    i < by_position ? arguments[i] : Value::Undefined("no argument for", name));
      if (i >= by_position) open.Set(name, {});
    }
    if (macro.takes_caller) {
      variables.Set(caller_name_, Value::Undefined("there is no caller"));
      open.Set(caller_name_, {});
    }
    Dict kwargs;
    for (const auto& [name, value] : arguments.keywords)
      (open.Find(name) ? variables : kwargs).Set(name, value);
    Items varargs(arguments.positional.begin() + static_cast<ptrdiff_t>(by_position),
                  arguments.positional.end());
    if ((!varargs.empty() && !macro.takes_varargs) || (kwargs.size() > 0 && !macro.takes_kwargs)) {
      Reject("a macro got an argument that it does not take");
    }
    if (macro.takes_kwargs) variables.Set("kwargs", Value::Of(std::move(kwargs)));
    if (macro.takes_varargs)
      variables.Set("varargs", Value::List(std::move(varargs), Kind::kTuple));
    for (size_t i = by_position; i < macro.parameters.size(); ++i) {
      const Expression& parameter = *macro.parameters[i];
      if (!parameter.operands.empty() && !arguments.keywords.Find(parameter.value)) {
        variables.Set(parameter.value, Evaluate(parameter[0], scope));
      }
    }
  }

  Value Evaluate(const Expression& node, Scope& scope) {
    Budget::Descend();
    switch (node.type) {
      case Expression::kLiteral:
        return node.value;
      case Expression::kVariable:
        return Lookup(node.value, scope);
      case Expression::kBlockText:
        return Lookup(block_text_name_, scope);
      case Expression::kList:
      case Expression::kTuple:
      case Expression::kDict:
      case Expression::kSlice:
        return Combine(node, scope);
      case Expression::kBinary:
        return Apply(node, Evaluate(node[0], scope), node[1], scope);
      case Expression::kComparison:
        return Compare(node, scope);
      case Expression::kAnd:
      case Expression::kOr: {
        Value first = Evaluate(node[0], scope);
        return first.truthy() == (node.type == Expression::kOr) ? first : Evaluate(node[1], scope);
      }
      case Expression::kNot:
        return Value::Bool(!Evaluate(node[0], scope).truthy());
      case Expression::kConditional:
        return Evaluate(node[Evaluate(node[0], scope).truthy() ? 1 : 2], scope);
      default:
        return Call(node, scope, {});
    }
  }

  ABSL_ATTRIBUTE_NOINLINE Value Lookup(const Value& name, const Scope& innermost) const {
    const Value* found = nullptr;
    for (const Scope* scope = &innermost; scope && !found; scope = scope->parent) {
      Budget::Spend(1);
      found = scope->variables.Find(name.view());
    }
    if (!found) found = variables_.Find(name.view());
    if (!found) found = globals_.Find(name.view());
    return found ? *found : Value::Undefined("there is no variable", name);
  }

  ABSL_ATTRIBUTE_NOINLINE Value Apply(const Expression& node, const Value& a,
                                      const Expression& second, Scope& scope) {
    const Value b = Evaluate(second, scope);
    Budget::AtLine(node.line);
    return node.function(a, b);
  }

  ABSL_ATTRIBUTE_NOINLINE Value Combine(const Expression& node, Scope& scope) {
    Items parts;
    for (const Expression* operand : node.operands) parts.push_back(Evaluate(*operand, scope));
    Budget::AtLine(node.line);
    if (node.type == Expression::kSlice) return GetSlice(parts[0], parts[1], parts[2], parts[3]);
    if (node.type == Expression::kList) return Value::List(std::move(parts));
    if (node.type == Expression::kTuple) return Value::List(std::move(parts), Kind::kTuple);
    Dict dict;
    for (size_t i = 0; i < parts.size(); i += 2) dict.Set(parts[i], parts[i + 1]);
    return Value::Of(std::move(dict));
  }

  ABSL_ATTRIBUTE_NOINLINE Value Compare(const Expression& node, Scope& scope) {
    Value left = Evaluate(node[0], scope);
    for (size_t i = 1; i < node.operands.size(); ++i) {
      Value right = Evaluate(node[i][0], scope);
      Budget::AtLine(node[i].line);
      if (!node[i].function(left, right).truthy()) return Value::Bool(false);
      left = std::move(right);
    }
    return Value::Bool(true);
  }

  // A call, a filter or a test.
  ABSL_ATTRIBUTE_NOINLINE Value Call(const Expression& node, Scope& scope, const Value& caller) {
    const Value subject = Evaluate(node[0], scope);
    Arguments arguments;
    for (size_t i = 1; i < node.operands.size(); ++i) AddArgument(node[i], scope, arguments);
    if (caller.given()) arguments.keywords.Set(caller_name_, caller);
    Budget::AtLine(node.line);
    if (node.type == Expression::kFilter) return ApplyFilter(node.value.view(), subject, arguments);
    if (node.type == Expression::kTest) return ApplyTest(node.value.view(), subject, arguments);
    return subject.object().Call(arguments);
  }

  ABSL_ATTRIBUTE_NOINLINE void AddArgument(const Expression& node, Scope& scope,
                                           Arguments& arguments) {
    if (node.type == Expression::kKeyword) {
      arguments.keywords.Set(node.value, Evaluate(node[0], scope));
    } else if (node.type == Expression::kSpread) {
      for (const Value& item : Evaluate(node[0], scope).Walk())
        arguments.positional.push_back(item);
    } else if (node.type == Expression::kSpreadDict) {
      const Value keywords = Evaluate(node[0], scope);
      for (const auto& [name, value] : keywords.dict()) arguments.keywords.Set(name, value);
    } else {
      arguments.positional.push_back(Evaluate(node, scope));
    }
  }

  const Dict& variables_;
  Globals globals_;
  int64_t max_output_bytes_;
  const Value loop_name_ = Value::String("loop");
  const Value caller_name_ = Value::String("caller");
  const Value block_text_name_ = Value::String("block text");  // which no template can spell
};

}  // namespace

Text Interpret(const Body& body, const Dict& variables, const std::tm& now,
               int64_t max_output_bytes) {
  Text out;
  Interpreter(variables, now, max_output_bytes).Execute(body, *MakeShared<Scope>(nullptr), out);
  return out;
}

}  // namespace glyd::jinja
