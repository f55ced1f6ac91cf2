// Holds a reply to a JSON Schema: compile a Grammar, index a model's Vocabulary once, and follow
// each reply with a Matcher, which says what tokens may come next. docs/schemas.md has the
// keywords, the spelling and the limits.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "core/text/schema/meter.h"
#include "kernels/base/status.h"

namespace glyd::schema {

// Immutable: any number of threads may share one.
struct Grammar;

// The JSON texts that match `schema`. A little white space may come before the value, and nothing
// after it. Failures name the place in the schema:
//   kBadArgument  not JSON, not a schema, or a schema that nothing satisfies
//   kUnsupported  a keyword that cannot be enforced
//   kPastLimit    past a limit of size or depth
absl::StatusOr<std::shared_ptr<const Grammar>> CompileSchema(std::string_view schema);

// How a value is written.
enum class Notation {
  kJson,

  // An object, as `<parameter=KEY>\nVALUE\n</parameter>\n` for each member, and no braces. KEY is
  // not empty, and has no `<`, `>` or control character. VALUE ends at the first `\n</parameter>`.
  // It is a string's own bytes, with no quotes or escapes, and any other value's JSON.
  //
  // A reader types a VALUE by the types that its key's schema allows. If the VALUE is the JSON of a
  // number, a boolean, null, an array or an object, and that type is allowed (integers count as
  // numbers), it is that value; anything else is a string. No string that this would misread is
  // written, even with white space around it.
  kXml,

  // As JSON, but keys are bare, and a string is its own bytes between two `<|"|>`, as in
  // `{city:<|"|>Oslo<|"|>,days:[1,2]}`. There is no white space between values. A key is not empty,
  // and has none of `:,{}<"`, no control character, and no space at either end.
  kGemma,
};

struct Part {
  static Part Literal(std::string bytes) { return {.text = std::move(bytes)}; }

  // A value that matches `schema`, which is the root of its own references. `name`, if any, starts
  // the message of a failure.
  static Part Schema(std::string schema, std::string name = "",
                     Notation notation = Notation::kJson) {
    return {.is_schema = true,
            .text = std::move(schema),
            .name = std::move(name),
            .notation = notation};
  }

  bool is_schema = false;
  std::string text = "";
  std::string name = "";
  Notation notation = Notation::kJson;
};

// The texts that spell the parts of any one alternative in order. A number takes every byte that it
// can, so let no digit follow one. Each schema has the limits to itself, and fails as in
// CompileSchema. Whether or not it fails, it adds to any `effort` the share of those limits that
// each took.
absl::StatusOr<std::shared_ptr<const Grammar>> CompileChoice(
    absl::Span<const std::vector<Part>> alternatives, double* effort = nullptr);

// A model's tokens, indexed by their bytes. Immutable: any number of threads may share one.
class Vocabulary {
 public:
  // `tokens[t]` is copied. An empty one is never allowed, so leave control tokens empty.
  explicit Vocabulary(absl::Span<const std::string_view> tokens);

  // The least size of a mask.
  size_t mask_words() const;

  struct Index;

 private:
  friend class Matcher;
  std::shared_ptr<const Index> index_;
};

// The place that a text has reached in a grammar. Whatever it has accepted can be completed. A copy
// is cheap and independent; one Matcher serves one thread at a time.
class Matcher {
 public:
  // It and its copies charge their work to `meter`, if there is one.
  explicit Matcher(std::shared_ptr<const Grammar> grammar, Meter* meter = nullptr);

  // False, and nothing changes, unless all of `bytes` may come next.
  [[nodiscard]] bool Advance(std::string_view bytes);

  // Whether the text may end here, and whether it may go on. Both hold after a bare `12`.
  bool IsComplete() const;
  bool CanContinue() const;

  // Overwrites `mask`: bit t % 32 of word t / 32 says whether Advance would accept token t. Words
  // past the vocabulary's are cleared. End tokens are the caller's to add, where IsComplete().
  // False if no token is allowed, which while CanContinue() means that the vocabulary cannot spell
  // some byte.
  bool FillMask(const Vocabulary& vocabulary, absl::Span<uint32_t> mask) const;

  struct State;

 private:
  std::shared_ptr<const Grammar> grammar_;
  Meter* meter_;
  std::shared_ptr<const State> state_;
};

}  // namespace glyd::schema
