// Finds a full page by its scope and all the tokens up to its end.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "absl/types/span.h"
#include "core/cache/page.h"

namespace glyd {

// The tokens of some whole pages. A lookup compares the last page's tokens and the identity of the
// prefix before them, so a collision of hashes cannot give a wrong page.
struct Prefix {
  bool operator==(const Prefix& other) const {
    return parent == other.parent && tokens == other.tokens && scope == other.scope;
  }

  const Prefix* parent = nullptr;  // one page shorter
  std::string scope;               // only where there is no parent
  std::array<int32_t, kPagePositions> tokens{};

  mutable ByPageKind<std::vector<PageRef>> pages;  // each holds those last tokens
  mutable int children = 0;
  mutable int partings = 0;      // prompts that went on from here with a new page, up to 2
  mutable uint64_t claimed = 0;  // the last appraisal in which a mark claimed it
};

// `tokens` starts with the page's own. A prefix lasts while it has a page or a child.
class PrefixIndex {
 public:
  // Null if no lasting page has them.
  const Prefix* Find(std::string_view scope, const Prefix* parent,
                     absl::Span<const int32_t> tokens) const;

  void Add(std::string_view scope, const Prefix* parent, absl::Span<const int32_t> tokens,
           PageRef page);
  // Does nothing for a page that is not here.
  void Remove(PageRef page) noexcept;

 private:
  struct Hash {
    size_t operator()(const Prefix& prefix) const;
  };

  std::unordered_set<Prefix, Hash> prefixes_;
};

}  // namespace glyd
