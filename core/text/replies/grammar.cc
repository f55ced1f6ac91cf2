#include "core/text/replies/grammar.h"

#include <vector>

namespace glyd {
namespace {

using schema::Part;
using Alternatives = std::vector<std::vector<Part>>;

std::vector<Part> CallOf(const CallForm& form, bool marked, const Tool& tool,
                         const std::string& arguments) {
  std::string start(marked ? form.markers.open : "");
  start.append(form.before).append(R"({"name": )").append(QuoteJson(tool.name));
  start.append(", ").append(QuoteJson(form.arguments_key)).append(": ");
  return {Part::Literal(start),
          Part::Schema(arguments, "the parameters of tool " + QuoteJson(tool.name)),
          Part::Literal(std::string("}").append(form.after).append(form.markers.close))};
}

absl::StatusOr<Alternatives> ForcedCalls(const std::string& tool_choice, const CallForm& form,
                                         absl::Span<const Tool> tools) {
  if (form.markers.open.empty()) {
    return absl::UnimplementedError(
        "\"tool_choice\": the model's chat template has no form of tool call that Glyd knows");
  }
  if (tools.empty()) {
    return absl::InvalidArgumentError("\"tool_choice\": the request has no \"tools\" with a name");
  }
  Alternatives calls;
  for (const Tool& tool : tools) {
    if (tool_choice != "required" && tool_choice != tool.name) continue;
    if (tool.parameters.empty()) {
      return absl::InvalidArgumentError("the parameters of tool " + QuoteJson(tool.name) +
                                        " are not the JSON Schema of an object");
    }
    calls.push_back(CallOf(form, !form.may_be_bare, tool, tool.parameters));
  }
  if (!calls.empty()) return calls;
  return absl::InvalidArgumentError("\"tool_choice\": " + QuoteJson(tool_choice) +
                                    " is not auto, required or the name of one of the \"tools\"");
}

}  // namespace

absl::StatusOr<std::shared_ptr<const schema::Grammar>> AnswerGrammar(
    const std::string& answer_schema, const std::string& tool_choice, const CallForm& form,
    absl::Span<const Tool> tools) {
  std::shared_ptr<const schema::Grammar> answer;
  // A faulty schema is refused even where a forced call leaves no answer to hold to it.
  if (!answer_schema.empty() && (tools.empty() || tool_choice != kAutoToolChoice)) {
    GLYD_ASSIGN_OR_RETURN(answer, schema::CompileSchema(answer_schema));
  }
  if (tool_choice != kAutoToolChoice) {
    GLYD_ASSIGN_OR_RETURN(const Alternatives calls, ForcedCalls(tool_choice, form, tools));
    return schema::CompileChoice(calls);
  }
  if (answer_schema.empty() || tools.empty()) return answer;

  // The marker tells a call from an answer that looks like one.
  Alternatives either = {{Part::Schema(answer_schema)}};
  for (const Tool& tool : tools) either.push_back(CallOf(form, true, tool, R"({"type":"object"})"));
  return schema::CompileChoice(either);
}

}  // namespace glyd
