// Reads tokens, and the expressions that they make, with Jinja's grammar.
#pragma once

#include <string_view>
#include <vector>

#include "core/text/jinja/lexer.h"
#include "core/text/jinja/syntax.h"

namespace glyd::jinja {

class ExpressionParser {
 protected:
  using Node = const Expression*;

  ExpressionParser(std::vector<Token> tokens, Syntax& syntax)
      : syntax_(syntax), tokens_(std::move(tokens)) {}

  // `word` is a name or a symbol.
  const Token& Peek(size_t ahead = 0) const;
  bool Sees(std::string_view word, size_t ahead = 0) const;
  const Token& Take();
  bool Take(std::string_view word);
  void Expect(std::string_view word);
  Value ExpectName();
  [[noreturn]] void Unexpected(std::string_view wanted) const;
  // Before each item of a list: takes the comma or `closing`, and says whether an item follows.
  bool MoreItems(std::string_view closing, bool first);

  size_t position() const { return position_; }
  // Whether a token from `start` up to the current one is this name.
  bool NamedSince(size_t start, std::string_view name) const;

  Expression* Make(Expression::Type type, std::initializer_list<Node> operands = {});
  Node MakeLeaf(Expression::Type type, Value value);
  Node MakeBinary(Operator function, Node a, Node b);

  // An expression, or several between commas. Without `conditional`, it stops at an `if`.
  Node ParseTuple(bool conditional = true);
  Node ParseExpression();
  // What follows a "|".
  Node ParseFilter(Node subject);

  Syntax& syntax_;

 private:
  Node ParseOr();
  Node ParseAnd();
  Node ParseNot();
  Node ParseComparison();
  Node ParseArithmetic(int min_precedence);
  Node ParseFiltered();
  Node ParseUnary();
  Node ParsePrimary();
  Node ParseNumber();
  Node ParsePostfix(Node node);
  Node ParseSubscript(Node subject);
  Node ParseTest(Node subject);
  Node ParseArguments(Expression* call);

  std::vector<Token> tokens_;
  size_t position_ = 0;
};

}  // namespace glyd::jinja
