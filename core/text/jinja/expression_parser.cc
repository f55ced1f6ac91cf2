#include "core/text/jinja/expression_parser.h"

#include <algorithm>
#include <charconv>

namespace glyd::jinja {
namespace {

struct Infix {
  std::string_view symbol;
  int precedence;
  Operator function;
};

// Unlike Python's, these all group to the left, and bind less tightly than a sign.
constexpr Infix kInfixes[] = {
    {"+", 0, Add},    {"-", 0, Subtract},     {"~", 1, Concatenate}, {"*", 2, Multiply},
    {"/", 2, Divide}, {"//", 2, FloorDivide}, {"%", 2, Modulo},      {"**", 3, Power},
};

}  // namespace

using Node = const Expression*;

const Token& ExpressionParser::Peek(size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

bool ExpressionParser::Sees(std::string_view word, size_t ahead) const {
  const Token& token = Peek(ahead);
  return (token.type == Token::kName || token.type == Token::kSymbol) && token.text == word;
}

const Token& ExpressionParser::Take() {
  const Token& token = Peek();
  Budget::AtLine(token.line);
  ++position_;
  return token;
}

bool ExpressionParser::Take(std::string_view word) {
  if (!Sees(word)) return false;
  Take();
  return true;
}

void ExpressionParser::Expect(std::string_view word) {
  if (!Take(word)) Unexpected("'" + std::string(word) + "'");
}

Value ExpressionParser::ExpectName() {
  if (Peek().type != Token::kName) Unexpected("a name");
  return Value::String(Take().text);
}

void ExpressionParser::Unexpected(std::string_view wanted) const {
  Budget::AtLine(Peek().line);
  if (Peek().type == Token::kEnd) Fail(errors::kDamaged, {"expected ", wanted, " before the end"});
  Fail(errors::kDamaged, {"expected ", wanted, ", not '", Peek().text, "'"});
}

bool ExpressionParser::MoreItems(std::string_view closing, bool first) {
  if (Take(closing)) return false;
  if (!first) Expect(",");
  return !Take(closing);
}

bool ExpressionParser::NamedSince(size_t start, std::string_view name) const {
  for (size_t i = start; i < position_; ++i) {
    if (tokens_[i].type == Token::kName && tokens_[i].text == name) return true;
  }
  return false;
}

Expression* ExpressionParser::Make(Expression::Type type, std::initializer_list<Node> operands) {
  Expression& node = syntax_.expressions.emplace_back();
  node.type = type;
  node.line = tokens_[position_ - 1].line;
  node.operands = operands;
  return &node;
}

Node ExpressionParser::MakeLeaf(Expression::Type type, Value value) {
  Expression* node = Make(type);
  node->value = std::move(value);
  return node;
}

Node ExpressionParser::MakeBinary(Operator function, Node a, Node b) {
  Expression* node = Make(Expression::kBinary, {a, b});
  node->function = function;
  return node;
}

Node ExpressionParser::ParseTuple(bool conditional) {
  const Node first = conditional ? ParseExpression() : ParseOr();
  if (!Sees(",")) return first;
  Expression* tuple = Make(Expression::kTuple, {first});
  while (Take(",") && !Sees(")") && !Sees("}}") && !Sees("%}")) {
    tuple->operands.push_back(conditional ? ParseExpression() : ParseOr());
  }
  return tuple;
}

Node ExpressionParser::ParseExpression() {
  Budget::Descend();
  Node node = ParseOr();
  while (Take("if")) {
    const Node condition = ParseOr();
    const Node otherwise =
        Take("else") ? ParseExpression()
                     : MakeLeaf(Expression::kLiteral, Value::Undefined("an inline if has no else"));
    node = Make(Expression::kConditional, {condition, node, otherwise});
  }
  return node;
}

Node ExpressionParser::ParseOr() {
  Node node = ParseAnd();
  while (Take("or")) node = Make(Expression::kOr, {node, ParseAnd()});
  return node;
}

Node ExpressionParser::ParseAnd() {
  Node node = ParseNot();
  while (Take("and")) node = Make(Expression::kAnd, {node, ParseNot()});
  return node;
}

Node ExpressionParser::ParseNot() {
  Budget::Descend();
  return Take("not") ? Make(Expression::kNot, {ParseNot()}) : ParseComparison();
}

Node ExpressionParser::ParseComparison() {
  const Node first = ParseArithmetic(0);
  Expression* chain = nullptr;
  while (Sees(Peek().text)) {
    const bool not_in = Sees("not") && Sees("in", 1);
    const Operator function = FindComparison(not_in ? std::string_view("not in") : Peek().text);
    if (!function) break;
    position_ += not_in ? 2 : 1;
    if (!chain) chain = Make(Expression::kComparison, {first});
    Expression* link = Make(Expression::kLink, {ParseArithmetic(0)});
    link->function = function;
    chain->operands.push_back(link);
  }
  return chain ? chain : first;
}

Node ExpressionParser::ParseArithmetic(int min_precedence) {
  for (Node node = ParseFiltered();;) {
    const Infix* infix = std::ranges::find_if(
        kInfixes, [&](const Infix& candidate) { return Sees(candidate.symbol); });
    if (infix == std::end(kInfixes) || infix->precedence < min_precedence) return node;
    Take();
    node = MakeBinary(infix->function, node, ParseArithmetic(infix->precedence + 1));
  }
}

Node ExpressionParser::ParseFiltered() {
  for (Node node = ParseUnary();;) {
    if (Take("|")) {
      node = ParseFilter(node);
    } else if (Take("is")) {
      node = ParseTest(node);
    } else if (Take("(")) {
      node = ParseArguments(Make(Expression::kCall, {node}));
    } else {
      return node;
    }
  }
}

Node ExpressionParser::ParseUnary() {
  Budget::Descend();
  if (!Sees("-") && !Sees("+")) return ParsePostfix(ParsePrimary());
  const Operator minus = [](const Value&, const Value& a) { return Negate(a); };
  const Operator function = Take().text == "-" ? minus : Add;
  const Node zero = MakeLeaf(Expression::kLiteral, Value::Int(0));
  return MakeBinary(function, zero, ParseUnary());
}

Node ExpressionParser::ParsePrimary() {
  if (Take("true") || Take("True")) return MakeLeaf(Expression::kLiteral, Value::Bool(true));
  if (Take("false") || Take("False")) return MakeLeaf(Expression::kLiteral, Value::Bool(false));
  if (Take("none") || Take("None")) return MakeLeaf(Expression::kLiteral, Value::None());
  if (Peek().type == Token::kName) return MakeLeaf(Expression::kVariable, ExpectName());
  if (Peek().type == Token::kInteger || Peek().type == Token::kFloat) return ParseNumber();
  if (Peek().type == Token::kString) {
    Text text;
    while (Peek().type == Token::kString) text.Append(Take().text);
    return MakeLeaf(Expression::kLiteral, Value::String(std::move(text)));
  }
  if (Take("(")) {
    const Node inner = Sees(")") ? Make(Expression::kTuple) : ParseTuple();
    Expect(")");
    return inner;
  }
  const bool list = Take("[");
  if (!list && !Take("{")) Unexpected("an expression");
  Expression* node = Make(list ? Expression::kList : Expression::kDict);
  while (MoreItems(list ? "]" : "}", node->operands.empty())) {
    node->operands.push_back(ParseExpression());
    if (list) continue;
    Expect(":");
    node->operands.push_back(ParseExpression());
  }
  return node;
}

Node ExpressionParser::ParseNumber() {
  const Token& token = Take();
  const std::string_view text = token.text;
  const char* end = text.data() + text.size();
  const int base = text.starts_with("0x")   ? 16
                   : text.starts_with("0o") ? 8
                   : text.starts_with("0b") ? 2
                                            : 10;
  double real = 0;
  int64_t integer = 0;
  const bool is_float = token.type == Token::kFloat;
  const auto result = is_float
                          ? std::from_chars(text.data(), end, real)
                          : std::from_chars(text.data() + (base == 10 ? 0 : 2), end, integer, base);
  if (result.ec != std::errc() || result.ptr != end) {
    Fail(errors::kUnsupported, {"the number ", text, " is not supported"});
  }
  return MakeLeaf(Expression::kLiteral, is_float ? Value::Float(real) : Value::Int(integer));
}

Node ExpressionParser::ParsePostfix(Node node) {
  while (true) {
    if (Take(".")) {
      node = Peek().type == Token::kInteger
                 ? MakeBinary(GetItem, node, ParseNumber())
                 : MakeBinary(GetAttribute, node, MakeLeaf(Expression::kLiteral, ExpectName()));
    } else if (Take("[")) {
      node = ParseSubscript(node);
      Expect("]");
    } else if (Take("(")) {
      node = ParseArguments(Make(Expression::kCall, {node}));
    } else {
      return node;
    }
  }
}

Node ExpressionParser::ParseSubscript(Node subject) {
  const auto bound = [&] {
    return Sees(":") || Sees("]") ? MakeLeaf(Expression::kLiteral, Value::None())
                                  : ParseExpression();
  };
  const Node start = Sees(":") ? bound() : ParseTuple();
  if (!Take(":")) return MakeBinary(GetItem, subject, start);
  const Node stop = bound();
  if (!Sees("]")) Expect(":");
  return Make(Expression::kSlice, {subject, start, stop, bound()});
}

Node ExpressionParser::ParseFilter(Node subject) {
  Expression* filter = Make(Expression::kFilter, {subject});
  filter->value = ExpectName();
  return Take("(") ? ParseArguments(filter) : filter;
}

Node ExpressionParser::ParseTest(Node subject) {
  const bool negated = Take("not");
  Expression* test = Make(Expression::kTest, {subject});
  test->value = ExpectName();
  if (Take("(")) {
    ParseArguments(test);
  } else if (Peek().type == Token::kSymbol ? Sees("[") || Sees("{")
                                           : !Sees("else") && !Sees("or") && !Sees("and")) {
    Budget::Descend();
    test->operands.push_back(ParsePostfix(ParsePrimary()));
  }
  return negated ? Make(Expression::kNot, {test}) : test;
}

Node ExpressionParser::ParseArguments(Expression* call) {
  while (MoreItems(")", call->operands.size() == 1)) {
    Expression* wrapper = Take("*")    ? Make(Expression::kSpread)
                          : Take("**") ? Make(Expression::kSpreadDict)
                                       : nullptr;
    if (!wrapper && Sees("=", 1)) {
      wrapper = Make(Expression::kKeyword);
      wrapper->value = ExpectName();
      Take();
    }
    const Node argument = ParseExpression();
    if (wrapper) wrapper->operands = {argument};
    call->operands.push_back(wrapper ? wrapper : argument);
  }
  return call;
}

}  // namespace glyd::jinja
