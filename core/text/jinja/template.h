// A Jinja template, rendered as transformers' sandbox renders it. This folder's front door.
#pragma once

#include <ctime>
#include <memory>
#include <string_view>

#include "core/text/jinja/budget.h"
#include "core/text/marked_text.h"
#include "kernels/support/status.h"

namespace glyd::jinja {

class Dict;
struct Syntax;

// Immutable, and safe to share between threads. Errors start with their line.
class Template {
 public:
  // kDataLoss for a syntax error, kUnimplemented for an unsupported tag.
  static absl::StatusOr<Template> Parse(std::string_view source);

  // kInvalidArgument where Python would raise, kUnimplemented for an unsupported filter or the
  // like, and kFailedPrecondition past a limit.
  absl::StatusOr<MarkedText> Render(const Dict& variables, const std::tm& now,
                                    const Limits& limits = {}) const;

  // Whether it has a variable of this name. A word in its text or in a string is none.
  bool HasVariable(std::string_view name) const;

 private:
  explicit Template(std::shared_ptr<const Syntax> syntax) : syntax_(std::move(syntax)) {}

  std::shared_ptr<const Syntax> syntax_;
};

}  // namespace glyd::jinja
