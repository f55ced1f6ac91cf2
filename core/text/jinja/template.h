// A Jinja template, rendered as transformers' sandbox renders it. This folder's front door.
#pragma once

#include <ctime>
#include <memory>
#include <string_view>

#include "core/base/marked_text.h"
#include "core/text/jinja/budget.h"
#include "kernels/base/status.h"

namespace glyd::jinja {

class Dict;
struct Syntax;

// Immutable, and safe to share between threads. Errors start with their line.
class Template {
 public:
  // kDamaged for a syntax error, kUnsupported for an unsupported tag.
  static absl::StatusOr<Template> Parse(std::string_view source);

  // kBadArgument where Python would raise, kUnsupported for an unsupported filter or the
  // like, and kPastLimit past a limit.
  absl::StatusOr<MarkedText> Render(const Dict& variables, const std::tm& now,
                                    const Limits& limits = {}) const;

  // Whether it has a variable of this name. A word in its text or in a string is none.
  bool HasVariable(std::string_view name) const;

 private:
  explicit Template(std::shared_ptr<const Syntax> syntax) : syntax_(std::move(syntax)) {}

  std::shared_ptr<const Syntax> syntax_;
};

}  // namespace glyd::jinja
