#include "core/text/tokenizer/bpe.h"

#include <algorithm>
#include <functional>

#include "core/text/tokenizer/byte_spelling.h"
#include "core/text/tokenizer/limits.h"
#include "core/text/tokenizer/unicode.h"

namespace glyd {
namespace {

uint64_t Pair(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

}  // namespace

std::optional<int32_t> Find(const Vocabulary& vocabulary, std::string_view token) {
  const int32_t* id = vocabulary.Find(absl::string_view(token.data(), token.size()));
  return id == nullptr ? std::nullopt : std::optional(*id);
}

Bpe::Bpe(Vocabulary vocabulary, BpeOptions options)
    : vocabulary_(std::move(vocabulary)), options_(std::move(options)), ranks_(vocabulary_.size()) {
  for (const auto& [token, id] : vocabulary_) {
    if (token.empty()) continue;
    const Character first = FirstCharacter(token);
    if (first.size == token.size()) character_ids_[first.code_point] = id;
  }
  for (int byte = 0; options_.byte_fallback && byte < 256; ++byte) {
    byte_ids_[byte] = Find(vocabulary_, ByteToken(byte));
  }
  if (options_.unknown) unknown_id_ = Find(vocabulary_, *options_.unknown);
}

absl::Status Bpe::AddMerge(std::string_view left, std::string_view right) {
  const std::string joined = std::string(left).append(right);
  const std::string_view tokens[] = {left, right, joined};
  int32_t ids[3];
  for (int i = 0; i < 3; ++i) {
    const std::optional<int32_t> id = Find(vocabulary_, tokens[i]);
    if (!id) {
      return errors::Damaged("merge ", merges_.size(), " needs \"", tokens[i],
                             "\", which is not in the vocabulary");
    }
    ids[i] = *id;
  }
  ranks_[Pair(ids[0], ids[1])] = static_cast<uint32_t>(merges_.size());
  merges_.push_back({ids[0], ids[1], ids[2]});
  return absl::OkStatus();
}

absl::Status Bpe::Encode(std::string_view word, TokenFilter allowed, Scratch& scratch,
                         std::vector<int32_t>& ids) const {
  if (options_.ignore_merges) {
    if (const std::optional<int32_t> id = Find(vocabulary_, word); id && allowed(*id)) {
      ids.push_back(*id);
      return absl::OkStatus();
    }
  }
  GLYD_RETURN_IF_ERROR(CheckLimit("bytes in a word", word.size(), INT32_MAX));
  GLYD_RETURN_IF_ERROR(SpellOut(word, scratch));
  MergeAll(allowed, scratch);
  for (const Scratch::Symbol& symbol : scratch.symbols) {
    if (symbol.id >= 0) ids.push_back(symbol.id);
  }
  return absl::OkStatus();
}

absl::Status Bpe::SpellOut(std::string_view word, Scratch& scratch) const {
  scratch.symbols.clear();
  const auto add = [&symbols = scratch.symbols](int32_t id) {
    const auto position = static_cast<int32_t>(symbols.size());
    symbols.push_back({id, position - 1, position + 1});
  };
  const auto has_token = [this](uint8_t byte) { return byte_ids_[byte].has_value(); };

  // As in the tokenizers library, an unknown token waits for the next known character.
  bool unknown_waits = false;
  while (!word.empty()) {
    const Character next = FirstCharacter(word);
    const std::string_view bytes = word.substr(0, next.size);
    word.remove_prefix(next.size);
    if (const int32_t* known = character_ids_.Find(next.code_point)) {
      if (std::exchange(unknown_waits, false)) add(*unknown_id_);
      add(*known);
    } else if (std::all_of(bytes.begin(), bytes.end(), has_token)) {
      for (const uint8_t byte : bytes) add(*byte_ids_[byte]);
    } else if (unknown_id_) {
      if (std::exchange(unknown_waits, true) && !options_.fuse_unknown) add(*unknown_id_);
    } else if (options_.unknown) {
      return errors::Damaged("tokenizer.json: the text needs the unk_token \"", *options_.unknown,
                             "\", which is not in the vocabulary");
    }
  }
  if (unknown_waits) add(*unknown_id_);
  return absl::OkStatus();
}

// The lowest rank goes first, and the leftmost among equals: n log n for a word of any length.
void Bpe::MergeAll(TokenFilter allowed, Scratch& scratch) const {
  std::vector<Scratch::Symbol>& symbols = scratch.symbols;
  std::vector<uint64_t>& queue = scratch.queue;
  const auto end = static_cast<int32_t>(symbols.size());
  const auto offer = [&](int32_t position) {
    if (position < 0 || symbols[position].next == end) return;
    const uint32_t* rank =
        ranks_.Find(Pair(symbols[position].id, symbols[symbols[position].next].id));
    if (rank == nullptr) return;
    queue.push_back(Pair(*rank, position));
    std::push_heap(queue.begin(), queue.end(), std::greater<>());
  };

  for (int32_t position = 0; position < end; ++position) offer(position);
  while (!queue.empty()) {
    std::pop_heap(queue.begin(), queue.end(), std::greater<>());
    const Merge& merge = merges_[queue.back() >> 32];
    const auto position = static_cast<int32_t>(queue.back());
    queue.pop_back();

    Scratch::Symbol& left = symbols[position];
    const bool current =
        left.id == merge.left && left.next != end && symbols[left.next].id == merge.right;
    if (!current || !allowed(merge.result)) continue;
    Scratch::Symbol& right = symbols[left.next];
    left.id = merge.result;
    left.next = right.next;
    right.id = -1;
    if (left.next != end) symbols[left.next].previous = position;
    offer(left.previous);
    offer(position);
  }
}

}  // namespace glyd
