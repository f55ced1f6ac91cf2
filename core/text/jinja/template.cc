#include "core/text/jinja/template.h"

#include <algorithm>

#include "core/text/jinja/syntax.h"

namespace glyd::jinja {

absl::StatusOr<Template> Template::Parse(std::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    return errors::PastLimit("a template of ", source.size(), " bytes is over the limit of ",
                             kMaxSourceBytes);
  }
  try {
    const Budget budget({});
    auto syntax = std::make_shared<Syntax>();
    jinja::Parse(source, *syntax);
    return Template(std::move(syntax));
  } catch (const Error& error) {
    return absl::Status(error.code, error.message);
  }
}

absl::StatusOr<MarkedText> Template::Render(const Dict& variables, const std::tm& now,
                                            const Limits& limits) const {
  try {
    const Budget budget(limits);
    return Interpret(syntax_->body, variables, now, limits.output_bytes).Marked();
  } catch (const Error& error) {
    return absl::Status(error.code, error.message);
  }
}

bool Template::HasVariable(std::string_view name) const {
  return std::ranges::any_of(syntax_->expressions, [&](const Expression& expression) {
    return expression.type == Expression::kVariable && expression.value.view() == name;
  });
}

}  // namespace glyd::jinja
