#include "core/text/schema/vocabulary.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/text/schema/characters.h"

namespace glyd::schema {
namespace {

constexpr int kLongestPlain = 128;  // bounds the number of masks
constexpr int kNotPlain = 0;
constexpr int kNeverInStrings = -1;

// The characters that a plain token starts.
int PlainLength(std::string_view token) {
  CharacterReader reader;
  int length = 0;
  for (const char byte : token) {
    if (reader.IsBetweenCharacters() && (byte == '"' || byte == '\\' || ++length > kLongestPlain)) {
      return kNotPlain;
    }
    if (reader.Read(byte) == CharacterReader::Event::kInvalid) return kNeverInStrings;
  }
  return length;
}

// The characters that a token starts, if it is raw text without a `<`.
std::optional<int> UnmarkedLength(std::string_view token) {
  CharacterReader reader;
  int length = 0;
  for (const char byte : token) {
    if (byte == '<' || (reader.IsBetweenCharacters() && ++length > kLongestPlain) ||
        reader.ReadRaw(byte) == CharacterReader::Event::kInvalid) {
      return std::nullopt;
    }
  }
  return length;
}

// From the narrowest. White space and control characters are left out, since \S and . stop at them.
std::vector<CodeSet> Tails() {
  CodeSet unlike_letters = WhiteSpace();
  unlike_letters.insert(unlike_letters.end(), {{0, 'A' - 1}, {'Z' + 1, 'a' - 1}, {'z' + 1, 0x9f}});
  return {{{'a', 'z'}},
          {{'A', 'Z'}, {'a', 'z'}},
          Complement(Joined(unlike_letters)),
          {{'!', '!'}, {'#', '['}, {']', '~'}},
          {}};
}

size_t SliceOf(std::string_view token, const std::vector<CodeSet>& tails) {
  const size_t last = tails.size() - 1;
  size_t slice = 0;
  // A walk may ask about a first character of several bytes before it has them all.
  const std::string_view tail = token.substr(static_cast<uint8_t>(token[0]) < 0x80 ? 1 : 0);
  CharacterReader reader;
  for (size_t at = 0; at < tail.size() && slice < last;) {
    const CharacterReader::Event event = reader.ReadRaw(tail[at++]);
    if (event == CharacterReader::Event::kInvalid) return last;
    if (event == CharacterReader::Event::kPartial || Has(tails[slice], reader.character()))
      continue;
    ++slice;
    at = 0;
  }
  return reader.IsBetweenCharacters() ? slice : last;
}

// Sorting is most of the work, and most comparisons are settled by a token's first bytes. Kept
// here, they spare a visit to the token's own memory.
struct SortKey {
  uint64_t head;
  std::string_view token;
  int32_t id;

  bool operator<(const SortKey& other) const {
    return head != other.head ? head < other.head : token < other.token;
  }
};

std::vector<SortKey> Sorted(absl::Span<const std::string_view> tokens,
                            const std::vector<int32_t>& ids) {
  std::vector<SortKey> keys;
  keys.reserve(ids.size());
  for (const int32_t id : ids) {
    SortKey key = {0, tokens[id], id};
    for (size_t i = 0; i < std::min(key.token.size(), sizeof key.head); ++i) {
      key.head |= uint64_t{static_cast<uint8_t>(key.token[i])} << (56 - 8 * i);
    }
    keys.push_back(key);
  }
  std::sort(keys.begin(), keys.end());
  return keys;
}

}  // namespace

TokenTrie::TokenTrie(absl::Span<const std::string_view> tokens, std::vector<int32_t> ids)
    : ids_(std::move(ids)) {
  const std::vector<SortKey> keys = Sorted(tokens, ids_);
  std::vector<uint32_t> shared(keys.size());  // bytes in common with the token before
  size_t count = 1;
  std::string_view before;
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::string_view token = keys[i].token;
    shared[i] = std::mismatch(token.begin(), token.end(), before.begin(), before.end()).first -
                token.begin();
    count += token.size() - shared[i];
    before = token;
  }
  nodes_.reserve(count);

  std::vector<size_t> path;  // the nodes of the token before
  const auto climb_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) nodes_[path.back()].after_subtree = nodes_.size();
  };
  for (uint32_t i = 0; i < keys.size(); ++i) {
    const std::string_view token = keys[i].token;
    ids_[i] = keys[i].id;
    climb_to(shared[i]);
    for (uint32_t depth = shared[i]; depth < token.size(); ++depth) {
      path.push_back(nodes_.size());
      nodes_.push_back({.depth = depth, .first_id = i, .byte = static_cast<uint8_t>(token[depth])});
    }
  }
  climb_to(0);
  nodes_.push_back({.first_id = static_cast<uint32_t>(ids_.size())});
  MeasureHeights();
}

void TokenTrie::MeasureHeights() {
  constexpr uint32_t kFewTokens = 8;
  constexpr int kTallest = 48;
  std::vector<int> heights(nodes_.size());
  for (size_t at = nodes_.size() - 1; at-- > 0;) {
    Node& node = nodes_[at];
    for (size_t child = at + 1; child < node.after_subtree; child = nodes_[child].after_subtree) {
      const bool starts_character = (nodes_[child].byte & 0xc0) != 0x80;
      heights[at] = std::max(heights[at], heights[child] + (starts_character ? 1 : 0));
    }
    const bool is_worth =
        heights[at] <= kTallest && nodes_[node.after_subtree].first_id - node.first_id > kFewTokens;
    node.height = is_worth ? static_cast<uint8_t>(heights[at]) : kNotWorthAsking;
  }
}

bool TokenTrie::AreAllMarked(const Node& node, absl::Span<const uint32_t> mask) const {
  return std::all_of(ids_.begin() + node.first_id,
                     ids_.begin() + nodes_[node.after_subtree].first_id,
                     [&](int32_t id) { return (mask[id / 32] >> id % 32 & 1) != 0; });
}

Vocabulary::Vocabulary(absl::Span<const std::string_view> tokens) {
  auto index = std::make_unique<Index>();
  index->mask_words = (tokens.size() + 31) / 32;
  index->unmarked.resize(index->mask_words);
  auto& plain = index->plain;
  plain.emplace_back(index->mask_words);
  const std::vector<CodeSet> tails = Tails();
  std::vector<std::vector<int32_t>> slices(tails.size());
  std::vector<int32_t> others;
  std::vector<int32_t> raw_others;
  for (int32_t id = 0; id < std::ssize(tokens); ++id) {
    if (tokens[id].empty()) continue;
    slices[SliceOf(tokens[id], tails)].push_back(id);
    if (const std::optional<int> length = UnmarkedLength(tokens[id])) {
      index->unmarked[id / 32] |= uint32_t{1} << id % 32;
      index->longest_unmarked = std::max(index->longest_unmarked, *length);
    } else {
      raw_others.push_back(id);
    }
    const int length = PlainLength(tokens[id]);
    if (length == kNotPlain) others.push_back(id);
    if (length == kNotPlain || length == kNeverInStrings) continue;
    while (std::ssize(plain) < length) plain.emplace_back(index->mask_words);
    plain[length - 1][id / 32] |= uint32_t{1} << id % 32;
  }
  for (size_t n = 1; n < plain.size(); ++n) {
    for (size_t i = 0; i < index->mask_words; ++i) plain[n][i] |= plain[n - 1][i];
  }
  index->others_in_raw_strings = TokenTrie(tokens, std::move(raw_others));
  index->others_in_strings = TokenTrie(tokens, std::move(others));
  for (size_t i = 0; i < tails.size(); ++i) {
    index->slices.push_back({tails[i], TokenTrie(tokens, std::move(slices[i]))});
  }
  index_ = std::move(index);
}

size_t Vocabulary::mask_words() const { return index_->mask_words; }

}  // namespace glyd::schema
