// The last stage of encoding: byte-pair encoding merges a word's characters into tokens.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/files/flat_map.h"
#include "kernels/base/status.h"

namespace glyd {

using Vocabulary = FlatMap<std::string, int32_t>;

std::optional<int32_t> Find(const Vocabulary& vocabulary, std::string_view token);

struct BpeOptions {
  // A character that the vocabulary lacks becomes its bytes' tokens, else `unknown`, else nothing.
  bool byte_fallback = false;
  std::optional<std::string> unknown;
  bool fuse_unknown = false;   // a run of them is one token
  bool ignore_merges = false;  // a word that is in the vocabulary is that token
};

class Bpe {
 public:
  // Working memory, kept from word to word.
  struct Scratch {
    struct Symbol {
      int32_t id;  // -1 once merged into the one before
      int32_t previous;
      int32_t next;
    };

    std::vector<Symbol> symbols;
    std::vector<uint64_t> queue;  // a heap of rank << 32 | position
  };

  using TokenFilter = absl::FunctionRef<bool(int32_t id)>;

  Bpe() = default;
  Bpe(Vocabulary vocabulary, BpeOptions options);

  // Earlier merges are applied first.
  absl::Status AddMerge(std::string_view left, std::string_view right);

  const Vocabulary& vocabulary() const { return vocabulary_; }

  // Appends the tokens of `word`, never merging its characters into one that is not `allowed`.
  absl::Status Encode(std::string_view word, TokenFilter allowed, Scratch& scratch,
                      std::vector<int32_t>& ids) const;

 private:
  struct Merge {
    int32_t left;
    int32_t right;
    int32_t result;
  };

  absl::Status SpellOut(std::string_view word, Scratch& scratch) const;
  void MergeAll(TokenFilter allowed, Scratch& scratch) const;

  Vocabulary vocabulary_;
  BpeOptions options_;
  FlatMap<int32_t, int32_t> character_ids_;  // by code point
  std::array<std::optional<int32_t>, 256> byte_ids_;
  std::optional<int32_t> unknown_id_;
  std::vector<Merge> merges_;  // by rank
  FlatMap<uint64_t, uint32_t> ranks_;
};

}  // namespace glyd
