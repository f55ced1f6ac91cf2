// Turns a template's text into its syntax.
#include <algorithm>

#include "core/text/jinja/expression_parser.h"

namespace glyd::jinja {
namespace {

class StatementParser : private ExpressionParser {
 public:
  StatementParser(std::string_view source, Syntax& syntax)
      : ExpressionParser(Tokenize(source), syntax) {}

  // Statements up to a tag named in `ends`, whose name is left to be read; with none, to the end.
  Body ParseBody(std::initializer_list<std::string_view> ends) {
    Budget::Descend();
    Body body;
    while (Peek().type != Token::kEnd) {
      Statement& statement = syntax_.statements.emplace_back();
      statement.type = Statement::kPrint;
      statement.line = Peek().line;
      if (Peek().type == Token::kData) {
        statement.expression = MakeLeaf(Expression::kLiteral, Value::String(Take().text));
      } else if (Take("{{")) {
        statement.expression = ParseTuple();
        Expect("}}");
      } else {
        Expect("{%");
        if (std::ranges::any_of(ends, [&](std::string_view end) { return Sees(end); })) return body;
        ParseTag(statement);
        Expect("%}");
      }
      body.push_back(&statement);
    }
    if (ends.size() > 0) Unexpected(*ends.begin());
    return body;
  }

 private:
  void ParseTag(Statement& statement) {
    if (Take("if")) return ParseIf(statement);
    if (Take("for")) return ParseFor(statement);
    if (Take("set")) return ParseSet(statement);
    if (Take("macro")) return ParseMacro(statement);
    if (Take("call")) return ParseCall(statement);
    if (Take("with")) return ParseWith(statement);
    if (Take("filter")) {
      return ParseBlock(statement, ParseFilter(Make(Expression::kBlockText)), "endfilter");
    }
    if (Take("generation")) {
      return ParseBlock(statement, Make(Expression::kBlockText), "endgeneration");
    }
    if (Take("print")) {
      statement.expression = ParseExpression();
    } else if (Sees("break") || Sees("continue")) {
      statement.type = Take().text == "break" ? Statement::kBreak : Statement::kContinue;
      if (!in_loop_) Fail(errors::kDamaged, {"break or continue outside a loop"});
    } else {
      const Value name = ExpectName();
      if (name.view().starts_with("end") || name.view() == "else" || name.view() == "elif") {
        Fail(errors::kDamaged, {"unexpected '", name.view(), "'"});
      }
      Fail(errors::kUnsupported, {"the tag '", name.view(), "' is not supported"});
    }
  }

  // The end of an opening tag, and the body after it.
  Body ParseInner(std::initializer_list<std::string_view> ends, bool in_loop) {
    Take(":");
    Expect("%}");
    const bool outer = std::exchange(in_loop_, in_loop);
    Body body = ParseBody(ends);
    in_loop_ = outer;
    return body;
  }

  void ParseIf(Statement& statement) {
    statement.type = Statement::kIf;
    do {
      const Node condition = ParseTuple(false);
      statement.branches.push_back({condition, ParseInner({"endif", "elif", "else"}, in_loop_)});
    } while (Take("elif"));
    if (Take("else")) statement.branches.push_back({nullptr, ParseInner({"endif"}, in_loop_)});
    Take();
  }

  void ParseFor(Statement& statement) {
    statement.type = Statement::kFor;
    statement.target = ParseTargets(false);
    Expect("in");
    statement.expression = ParseTuple(false);
    if (Take("if")) statement.condition = ParseExpression();
    statement.recursive = Take("recursive");
    statement.body = ParseInner({"endfor", "else"}, true);
    if (Take("else"))
      statement.otherwise = ParseInner({"endfor"}, in_loop_ && !statement.recursive);
    Take();
  }

  void ParseSet(Statement& statement) {
    statement.target = ParseTargets(true);
    if (!Take("=")) return ParseBlock(statement, Make(Expression::kBlockText), "endset");
    statement.type = Statement::kSet;
    statement.expression = ParseTuple();
  }

  void ParseBlock(Statement& statement, Node text, std::string_view end) {
    statement.type = Statement::kBlock;
    while (Take("|")) text = ParseFilter(text);
    statement.expression = text;
    statement.body = ParseInner({end}, in_loop_);
    Take();
  }

  void ParseWith(Statement& statement) {
    statement.type = Statement::kWith;
    Expression* targets = Make(Expression::kTuple);
    Expression* values = Make(Expression::kTuple);
    while (!Sees("%}")) {
      if (!targets->operands.empty()) Expect(",");
      targets->operands.push_back(ParseTargets(false));
      Expect("=");
      values->operands.push_back(ParseExpression());
    }
    statement.target = targets;
    statement.expression = values;
    statement.body = ParseInner({"endwith"}, in_loop_);
    Take();
  }

  void ParseMacro(Statement& statement) {
    statement.type = Statement::kMacro;
    statement.target = MakeLeaf(Expression::kVariable, ExpectName());
    Expect("(");
    ParseParameters(statement);
    ParseMacroBody(statement, "endmacro");
  }

  void ParseCall(Statement& statement) {
    statement.type = Statement::kCall;
    if (Take("(")) ParseParameters(statement);
    statement.expression = ParseExpression();
    if (statement.expression->type != Expression::kCall) Unexpected("a call");
    ParseMacroBody(statement, "endcall");
  }

  void ParseParameters(Statement& statement) {
    while (MoreItems(")", statement.parameters.empty())) {
      Expression* parameter = Make(Expression::kKeyword);
      parameter->value = ExpectName();
      if (Take("=")) parameter->operands = {ParseExpression()};
      statement.parameters.push_back(parameter);
    }
  }

  void ParseMacroBody(Statement& statement, std::string_view end) {
    const size_t start = position();
    statement.body = ParseInner({end}, false);
    Budget::Spend((position() - start) / 4);
    const auto takes = [&](std::string_view name) {
      const auto has_name = [&](Node parameter) { return parameter->value.view() == name; };
      return std::ranges::none_of(statement.parameters, has_name) && NamedSince(start, name);
    };
    statement.takes_varargs = takes("varargs");
    statement.takes_kwargs = takes("kwargs");
    statement.takes_caller = takes("caller");
    Take();
  }

  Node ParseTargets(bool attributes) {
    const Node first = ParseTarget(attributes);
    if (!Sees(",")) return first;
    Expression* tuple = Make(Expression::kTuple, {first});
    while (Take(",") && !Sees("in") && !Sees(")"))
      tuple->operands.push_back(ParseTarget(attributes));
    return tuple;
  }

  Node ParseTarget(bool attributes) {
    Budget::Descend();
    if (Take("(")) {
      const Node inner = ParseTargets(false);
      Expect(")");
      return inner;
    }
    const Node variable = MakeLeaf(Expression::kVariable, ExpectName());
    if (!attributes || !Take(".")) return variable;
    return MakeBinary(GetAttribute, variable, MakeLeaf(Expression::kLiteral, ExpectName()));
  }

  bool in_loop_ = false;
};

}  // namespace

void Parse(std::string_view source, Syntax& syntax) {
  syntax.body = StatementParser(source, syntax).ParseBody({});
}

}  // namespace glyd::jinja
