#include "core/text/tokenizer/added_tokens.h"

#include "core/text/tokenizer/unicode.h"

namespace glyd {
namespace {

uint64_t Edge(uint32_t node, uint8_t byte) { return uint64_t{node} << 8 | byte; }

bool TouchesWord(std::string_view text, size_t start, size_t end) {
  return (start > 0 && IsWordCharacter(LastCharacter(text.substr(0, start)).code_point)) ||
         (end < text.size() && IsWordCharacter(FirstCharacter(text.substr(end)).code_point));
}

}  // namespace

void AddedTokenFinder::Add(std::string_view spelling, const AddedToken* token) {
  if (spelling.empty()) return;
  first_bytes_.set(static_cast<uint8_t>(spelling[0]));
  uint32_t node = 0;
  for (const char byte : spelling) {
    uint32_t& child = children_[Edge(node, byte)];
    if (child == 0) {
      child = static_cast<uint32_t>(tokens_.size());
      tokens_.push_back(nullptr);
    }
    node = child;
  }
  if (tokens_[node] == nullptr) tokens_[node] = token;
}

AddedTokenFinder::Match AddedTokenFinder::LongestAt(TracedView input, size_t start,
                                                    Filter counts) const {
  Match longest;
  uint32_t node = 0;
  char flags = 0;
  for (size_t at = start; at < input.text.size(); ++at) {
    const uint32_t* child = children_.Find(Edge(node, input.text[at]));
    if (child == nullptr) break;
    node = *child;
    flags = static_cast<char>(flags | input.flags[at]);
    if (tokens_[node] != nullptr && counts(*tokens_[node], flags))
      longest = {tokens_[node], at + 1};
  }
  return longest;
}

std::vector<AddedTokenFinder::Part> AddedTokenFinder::Split(TracedView input, bool parse_special,
                                                            Filter counts) const {
  const std::string_view text = input.text;
  std::vector<Part> parts;
  size_t done = 0;
  size_t space_end = 0;  // remembered, so that a long run of white space is measured once
  for (size_t at = 0; at < text.size();) {
    const Match match =
        first_bytes_[static_cast<uint8_t>(text[at])] ? LongestAt(input, at, counts) : Match{};
    if (match.token == nullptr) {
      ++at;
      continue;
    }
    const AddedToken& token = *match.token;
    size_t start = std::exchange(at, match.end);
    if (token.special && !parse_special) continue;
    if (token.single_word && TouchesWord(text, start, at)) continue;
    if (token.lstrip && start > done) start -= TrailingSpace(text.substr(done, start - done));
    if (token.rstrip && at > space_end) space_end = at + LeadingSpace(text.substr(at));
    if (start > done) parts.push_back({input.Slice(done, start), nullptr});
    // A token that strips on its left is gone if the one before it has taken all of its bytes.
    const size_t end = token.rstrip ? space_end : at;
    if (!token.lstrip || end > done) parts.push_back({{}, &token});
    done = end;
  }
  if (done < text.size()) parts.push_back({input.Slice(done, text.size()), nullptr});
  return parts;
}

}  // namespace glyd
