// A parsed template, which parser.cc makes and interpreter.cc runs.
#pragma once

#include <ctime>
#include <deque>
#include <vector>

#include "core/text/jinja/operators.h"
#include "core/text/jinja/value.h"

namespace glyd::jinja {

struct Expression {
  enum Type {
    kLiteral,      // value
    kVariable,     // value, its name
    kList,         // operands
    kTuple,        // operands
    kDict,         // keys and values in turn
    kBinary,       // function(a, b); attributes and subscripts too
    kComparison,   // a, then links
    kLink,         // of a comparison: function(the operand before, a)
    kAnd,          // a, b
    kOr,           // a, b
    kNot,          // a
    kConditional,  // condition, then, else
    kSlice,        // a, start, stop, step
    kCall,         // callee, arguments
    kFilter,       // value, its name; subject, arguments
    kTest,         // value, its name; subject, arguments
    kKeyword,      // an argument or parameter: value, its name; a, unless it has no default
    kSpread,       // the argument *a
    kSpreadDict,   // the argument **a
    kBlockText,    // the subject of a block's filters: what its body wrote
  };

  Type type;
  int line;
  Value value;
  Operator function = nullptr;
  std::vector<const Expression*> operands;

  const Expression& operator[](size_t index) const { return *operands[index]; }
};

struct Statement;
using Body = std::vector<const Statement*>;

struct Statement {
  enum Type {
    kPrint,  // expression
    kIf,     // branches
    kFor,    // target in expression, if condition; body, else otherwise
    kBreak,
    kContinue,
    kSet,    // target = expression
    kBlock,  // expression filters the body's text, which goes to target, or else is printed
    kWith,   // target = expression, for body alone
    kMacro,  // target(parameters), body
    kCall,   // expression, whose caller(parameters) is body
  };

  struct Branch {
    const Expression* condition;  // null for `else`
    Body body;
  };

  Type type;
  int line;
  const Expression* target = nullptr;  // a variable, a tuple of targets or a namespace's attribute
  const Expression* expression = nullptr;
  const Expression* condition = nullptr;
  Body body;
  Body otherwise;
  std::vector<Branch> branches;
  std::vector<const Expression*> parameters;
  bool recursive = false;
  // Jinja gives a macro these only if its body names them.
  bool takes_varargs = false;
  bool takes_kwargs = false;
  bool takes_caller = false;
};

// Nodes are owned side by side, so that freeing a deep tree does not recurse.
struct Syntax {
  std::deque<Expression> expressions;
  std::deque<Statement> statements;
  Body body;
};

void Parse(std::string_view source, Syntax& syntax);
Text Interpret(const Body& body, const Dict& variables, const std::tm& now,
               int64_t max_output_bytes);

}  // namespace glyd::jinja
