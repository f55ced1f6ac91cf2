// Which trailing pages a sequence has: those that its next work takes, and a fixed number more, at
// the places that it is likely to go back to. Pages are named by their index in the sequence.
#pragma once

#include <array>
#include <cstddef>

#include "absl/functional/function_ref.h"
#include "graphs/cache_layout.h"

namespace glyd {

struct PageRange {
  bool contains(size_t page) const { return page >= first && page < end; }
  bool operator==(const PageRange&) const = default;

  size_t first = 0;
  size_t end = 0;
};

// The positions that a sequence is likely to go back to; 0 where there is none.
struct Marks {
  void NotePrompt(int end);
  void NoteRewind(int position);
  // The first of the marks at the end of the last prompt.
  int BeforePromptEnd() const;

  int prompt_end = 0;  // of the last prompt, unless that has been cut short
  int opening = 0;     // the end of the first prompt since one was cut: a tool loop goes back here
  int divergence = 0;  // where one was last cut
  int shared = 0;      // where the prompt leaves the tokens that its scope knows
  int reader = 0;      // the last token that has been read of a reply
};

// Each is worth more than the one before it.
enum class TrailingUse { kNone, kSpare, kMarked, kRequired };

class TrailingChoice {
 public:
  TrailingUse UseOf(size_t page) const;

 private:
  friend class TrailingRules;

  std::array<PageRange, 2> required_;
  std::array<PageRange, 7> marked_;
  std::array<PageRange, 2> spare_;
};

class TrailingRules {
 public:
  using Has = absl::FunctionRef<bool(size_t page)>;

  explicit TrailingRules(const TrailingPages& pages);

  bool any() const { return behind_ > 0; }
  // For one sequence, whatever it does.
  size_t most_pages() const { return any() ? 2 * behind_ + chunk_pages_ + 2 : 0; }
  // For going on from the start of a page.
  size_t pages_to_resume() const;
  size_t MostPinned(bool in_prompt) const;
  int longest_chunk() const;

  // The first and last page that computing the positions [first, end) takes.
  PageRange Taken(int first, int end) const;
  // The pages for going on from `position`, or from the one before it.
  PageRange Behind(int position) const;

  // The last position at or before `limit` for which the pages are there.
  int ResumePoint(int limit, Has has) const;

  // At most most_pages(), for a sequence that is about to compute [first, end). It does not
  // allocate.
  TrailingChoice Choose(const Marks& marks, int first, int end, Has has) const;

 private:
  int reach_;
  bool skips_;
  size_t behind_;       // the pages for going on from the start of a page
  size_t chunk_pages_;  // those that a chunk must have beside them, if it starts there
};

}  // namespace glyd
