// Added tokens, such as <|im_end|>, are found in the text as they stand, ahead of any merging.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/files/flat_map.h"
#include "core/text/tokenizer/normalizer.h"

namespace glyd {

struct AddedToken {
  std::string content;
  int32_t id = 0;
  bool special = false;
  bool normalized = false;   // it is looked for in the normalized text, normalized itself
  bool single_word = false;  // not next to a letter or digit
  bool lstrip = false;       // it takes in the white space before it
  bool rstrip = false;       // and after it
};

class AddedTokenFinder {
 public:
  // A token, or with none, the text between two.
  struct Part {
    TracedView text;
    const AddedToken* token;
  };

  // Whether a token counts, given the Provenance flags of its bytes.
  using Filter = absl::FunctionRef<bool(const AddedToken& token, char flags)>;

  // `token` outlives the finder.
  void Add(std::string_view spelling, const AddedToken* token);

  // Cuts `input` at the leftmost, then longest, tokens that count.
  std::vector<Part> Split(TracedView input, bool parse_special, Filter counts) const;

 private:
  struct Match {
    const AddedToken* token = nullptr;
    size_t end = 0;
  };

  Match LongestAt(TracedView input, size_t start, Filter counts) const;

  // A trie, whose root is node 0.
  std::bitset<256> first_bytes_;
  FlatMap<uint64_t, uint32_t> children_;               // by node << 8 | byte
  std::vector<const AddedToken*> tokens_ = {nullptr};  // by node
};

}  // namespace glyd
