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

bool IsUnused(const Prefix& prefix) {
  const auto is_empty = [](const std::vector<PageRef>& pages) { return pages.empty(); };
  return prefix.children == 0 && std::ranges::all_of(prefix.pages.each, is_empty);
}

}  // namespace

size_t PrefixIndex::Hash::operator()(const Prefix& prefix) const {
  return absl::HashOf(prefix.parent, prefix.scope, absl::MakeConstSpan(prefix.tokens));
}

const Prefix* PrefixIndex::Find(std::string_view scope, const Prefix* parent,
                                absl::Span<const int32_t> tokens) const {
  const auto found = prefixes_.find(Extended(scope, parent, tokens));
  return found == prefixes_.end() || found->pages[PageKind::kLasting].empty() ? nullptr : &*found;
}

void PrefixIndex::Add(std::string_view scope, const Prefix* parent,
                      absl::Span<const int32_t> tokens, PageRef page) {
  Prefix fresh = Extended(scope, parent, tokens);
  fresh.pages[page->kind].reserve(1);  // so that nothing fails once it has been inserted
  const auto [prefix, inserted] = prefixes_.insert(std::move(fresh));
  prefix->pages[page->kind].push_back(page);
  if (inserted && parent != nullptr) ++parent->children;
  page->prefix = &*prefix;
}

void PrefixIndex::Remove(PageRef page) noexcept {
  const Prefix* prefix = std::exchange(page->prefix, nullptr);
  if (prefix != nullptr) std::erase(prefix->pages[page->kind], page);
  while (prefix != nullptr && IsUnused(*prefix)) {
    prefixes_.erase(prefixes_.find(*std::exchange(prefix, prefix->parent)));
    if (prefix != nullptr) --prefix->children;
  }
}

}  // namespace glyd
