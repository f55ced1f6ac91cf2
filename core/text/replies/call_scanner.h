// Follows the text after a call's opening marker through the pattern of its form.
#pragma once

#include <cstddef>
#include <optional>

#include "absl/types/span.h"
#include "core/text/replies/arguments.h"
#include "core/text/replies/form.h"

namespace glyd {

// Cheap to copy. The form and the tools outlive it.
class CallScanner {
 public:
  enum class Strictness {
    kExact,    // the usual spelling only
    kLoose,    // any that the pattern has
    kAnyName,  // and with any name, up to the arguments
  };
  enum class Role { kRefused, kFrame, kArguments, kClosingMarker };

  CallScanner(const CallForm& form, absl::Span<const Tool> tools, Strictness strictness);

  // What the byte is. After kRefused, the scanner is of no further use.
  Role Take(char byte);

  // Makes this call the last of its list.
  void EndList() { may_repeat_ = false; }

  // The call's place in its list, and its tool once the name is whole.
  int index() const { return index_; }
  std::optional<size_t> tool() const { return tool_; }
  const ArgumentsReader& arguments() const { return arguments_; }

  bool in_name() const { return at_ < form_->pattern.size() && form_->pattern[at_] == '@'; }
  bool is_call() const { return is_call_; }
  bool lacks_only_closing_marker() const;
  bool done() const { return at_ == form_->pattern.size() + form_->close.size(); }

 private:
  // Nothing, where the symbol is over and the byte belongs to a later one.
  std::optional<Role> TakeAtSymbol(char byte);
  std::optional<Role> TakeGap(char byte);
  std::optional<Role> TakeName(char byte);
  std::optional<Role> TakeId(char byte);
  std::optional<Role> Choose(char byte);
  Role TakeLiteral(char byte);
  // Goes to the first symbol from `at` on that takes bytes.
  void MoveTo(size_t at);

  const CallForm* form_;
  absl::Span<const Tool> tools_;
  Strictness strictness_;
  size_t at_ = 0;     // in the pattern, and then in the closing marker
  size_t taken_ = 0;  // bytes, by this symbol
  std::string_view name_;
  std::optional<size_t> tool_;
  ArgumentsReader arguments_;
  int index_ = 0;
  bool is_call_ = false;
  bool may_repeat_ = true;
};

}  // namespace glyd
