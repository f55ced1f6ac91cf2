// The markers of XML's and Gemma's notations, and the values that those can spell.
#pragma once

#include "core/text/schema/draft.h"

namespace glyd::schema {

inline constexpr char kXmlKeyStart[] = "<parameter=";
inline constexpr char kXmlKeyEnd[] = ">\n";
inline constexpr char kXmlValueEnd[] = "\n</parameter>\n";
inline constexpr char kGemmaQuote[] = "<|\"|>";

// A rule for the values of `root` that read back as themselves: no raw text holds the marker that
// would end it, and no string could be taken for a value of another type.
absl::StatusOr<RuleId> WritableIn(Notation notation, RuleId root, Draft& draft, Resolver& resolver);

}  // namespace glyd::schema
