// Which keys an object may have next, such that it can still be finished.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/text/schema/grammar.h"

namespace glyd::schema {

// A key is known by its WordId, or by a negative hash where the schema never spells it.
struct WrittenKeys {
  std::vector<int64_t> all;  // sorted
  std::optional<int64_t> last;
  std::vector<std::pair<int64_t, std::u32string>> texts;  // kept only where HasScarceKeys
};

struct Prospects {
  bool may_grow() const { return !members.empty() || !others.empty(); }

  std::vector<WordId> members;  // sorted
  std::vector<const OtherKeys*> others;
};

// `fits` says whether a rule has a value that can be written here.
Prospects Foresee(const Shape& object, const WrittenKeys& written,
                  absl::FunctionRef<bool(RuleId)> fits);

// About the most members and keys that Foresee looks at.
uint64_t TestsToForesee(const Shape& object, const WrittenKeys& written);

bool MayClose(const Shape& object, const WrittenKeys& written);

// Whether the keys that it has may leave no way to finish another.
bool HasScarceKeys(const Shape& object);

}  // namespace glyd::schema
