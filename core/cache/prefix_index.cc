#include "core/cache/prefix_index.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"

namespace glyd {
namespace {

Prefix Extended(std::string_view scope, const Prefix* parent, absl::Span<const int32_t> tokens) {
  Prefix prefix;
  prefix.parent = parent;
  if (parent == nullptr) prefix.scope = scope;
  std::copy_n(tokens.begin(), kPagePositions, prefix.tokens.begin());
  return prefix;
}

}  // namespace

size_t PrefixIndex::Hash::operator()(const Prefix& prefix) const {
  return absl::HashOf(prefix.parent, prefix.scope, absl::MakeConstSpan(prefix.tokens));
}

const Prefix* PrefixIndex::Find(std::string_view scope, const Prefix* parent,
                                absl::Span<const int32_t> tokens) const {
  const auto found = prefixes_.find(Extended(scope, parent, tokens));
  return found == prefixes_.end() || found->pages.empty() ? nullptr : &*found;
}

void PrefixIndex::Add(std::string_view scope, const Prefix* parent,
                      absl::Span<const int32_t> tokens, PageRef page) {
  Prefix fresh = Extended(scope, parent, tokens);
  fresh.pages.reserve(1);  // so that nothing fails once it has been inserted
  const auto [prefix, inserted] = prefixes_.insert(std::move(fresh));
  prefix->pages.push_back(page);
  if (inserted && parent != nullptr) ++parent->children;
  page->prefix = &*prefix;
}

void PrefixIndex::Remove(PageRef page) noexcept {
  const Prefix* prefix = std::exchange(page->prefix, nullptr);
  if (prefix != nullptr) std::erase(prefix->pages, page);
  while (prefix != nullptr && prefix->pages.empty() && prefix->children == 0) {
    prefixes_.erase(prefixes_.find(*std::exchange(prefix, prefix->parent)));
    if (prefix != nullptr) --prefix->children;
  }
}

}  // namespace glyd
