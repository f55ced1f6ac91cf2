#include "core/text/replies/grammar.h"

#include <utility>

#include "core/files/json_writer.h"

namespace glyd {
namespace {

constexpr size_t kMaxTools = 1000;
constexpr int kMaxEffort = 8;  // of all the tools together, as a multiple of one schema's limits

using Compiled = absl::StatusOr<std::shared_ptr<const schema::Grammar>>;

// `orders` are one schema, with its properties in each order that they may be written in.
Compiled CompileArguments(const std::vector<std::string>& orders, const std::string& name,
                          schema::Notation notation, double* effort = nullptr) {
  if (orders[0].empty()) return errors::BadArgument(name, " are not the JSON Schema of an object");
  std::vector<std::vector<schema::Part>> alternatives;
  for (const std::string& parameters : orders) {
    alternatives.push_back({schema::Part::Schema(parameters, name, notation)});
    if (notation == schema::Notation::kXml) {
      alternatives.back().push_back(schema::Part::Literal(std::string(kEndOfXmlArguments)));
    }
  }
  return schema::CompileChoice(alternatives, effort);
}

// Held to another order than its own, a model loses the optional arguments that it meant to write
// later.
std::vector<std::string> OrdersOf(const Tool& tool, const CallForm& form) {
  std::vector orders = {tool.Parameters()};
  if (form.sorts_keys) orders.push_back(tool.Parameters(/*sorted=*/true));
  if (orders.back() == orders.front()) orders.resize(1);
  return orders;
}

// Narrows the tools to those that may be called.
absl::StatusOr<Demand> ChooseTools(const ReplyWishes& wishes, std::vector<Tool>& tools) {
  const bool has_schema = !wishes.schema.empty();
  if (wishes.tool_choice == kAutoToolChoice) return has_schema ? Demand::kJson : Demand::kNothing;
  if (wishes.tool_choice == "none") {
    if (has_schema) tools.clear();
    return has_schema ? Demand::kJson : Demand::kNoCall;
  }
  if (tools.empty()) {
    return errors::BadArgument("\"tool_choice\": the request has no \"tools\" with a name");
  }
  if (wishes.tool_choice == "required") return Demand::kCall;
  std::erase_if(tools, [&](const Tool& tool) { return tool.name != wishes.tool_choice; });
  if (!tools.empty()) return Demand::kCall;
  return errors::BadArgument("\"tool_choice\": ", QuoteJson(wishes.tool_choice),
                             " is not auto, none, required or the name of one of the \"tools\"");
}

}  // namespace

absl::StatusOr<ReplyGrammar> CompileReply(SplitRules offered, const ReplyWishes& wishes) {
  ReplyGrammar grammar;
  SplitRules& rules = grammar.rules = std::move(offered);
  // A faulty schema is refused even where a forced call leaves no answer to hold to it.
  if (!wishes.schema.empty()) {
    GLYD_ASSIGN_OR_RETURN(grammar.answer, schema::CompileSchema(wishes.schema));
  }
  GLYD_ASSIGN_OR_RETURN(rules.demand, ChooseTools(wishes, rules.tools));
  if (rules.tools.size() > kMaxTools) {
    return errors::PastLimit(rules.tools.size(), " tools to choose from is over the limit of ",
                             kMaxTools);
  }
  if (rules.demand == Demand::kNoCall) return grammar;
  const bool forced = rules.demand == Demand::kCall;
  if (forced) grammar.answer = nullptr;
  grammar.one_call =
      !wishes.parallel_calls.value_or(!forced) || (forced && wishes.tool_choice != "required");

  const schema::Notation notation = rules.form.call.notation;
  Compiled any_object;
  double effort = 0;
  for (const Tool& tool : rules.tools) {
    Compiled arguments =
        CompileArguments(OrdersOf(tool, rules.form.call),
                         "the parameters of tool " + QuoteJson(tool.name), notation, &effort);
    if (effort > kMaxEffort) {
      return errors::PastLimit("the schemas of the \"tools\" together take more steps than ",
                               kMaxEffort, " times the limit for one");
    }
    const bool is_the_one_forced = forced && rules.tools.size() == 1;
    if (!arguments.ok() && !is_the_one_forced && !errors::IsOutOfMemory(arguments.status())) {
      if (!any_object.ok()) any_object = CompileArguments({R"({"type":"object"})"}, "", notation);
      arguments = any_object;
    }
    GLYD_RETURN_IF_ERROR(arguments.status());
    grammar.arguments.push_back(*std::move(arguments));
  }
  return grammar;
}

}  // namespace glyd
