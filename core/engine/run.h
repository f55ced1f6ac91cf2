// A job's progress, as the engine's thread sees it.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "core/cache/page_pool.h"
#include "core/engine/job.h"
#include "core/engine/speculation.h"

namespace glyd {

// A run's place on the device, and what has been put there so far.
struct Slot {
  int index;
  size_t mapped_pages = 0;  // lasting ones
  std::optional<PageRange> mapped_trailing = {};
  bool has_sampling = false;
  TokenMask mask = {};  // the last that the request's masker made
};

struct Run {
  const Request& request() const { return job->request(); }
  Cache& cache() const { return *request().cache; }
  int length() const { return static_cast<int>(tokens.size()); }

  int unread() const { return length() - computed; }
  bool wants_logits() const { return !request().prompt_logits.empty(); }
  bool wants_states() const { return !request().states.empty(); }
  bool in_prompt() const { return unread() > (wants_logits() || wants_states() ? 0 : 1); }
  bool wants_step() const { return !in_prompt() && undrawn > in_flight; }
  bool has_drawn() const { return undrawn < request().max_tokens; }
  int rows() const { return 1 + static_cast<int>(drafts.size()); }

  // The tokens whose positions have been queued for good: the rest are drafts, or not yet known.
  absl::Span<const int32_t> settled() const {
    return absl::MakeConstSpan(tokens).first(std::min(computed, length()));
  }

  // Logits are wanted only past what was cached, so a chunk that makes up for dropped pages ends
  // there.
  bool catching_up() const { return wants_logits() && computed < request().cached; }
  int longest_chunk() const { return catching_up() ? request().cached - computed : unread(); }

  // How many draws after the last that was collected need no mask, whatever they turn out to be.
  int free_draws() const { return request().masker ? request().masker->free_draws() : undrawn; }

  bool may_draft() const { return drafter && wants_step() && free_draws() > 0; }
  // Draft tokens stop at the end of the page, so that a reply never lacks memory because of them.
  int MostDrafts(int spare_rows) const {
    const int left_in_page = kPagePositions - 1 - computed % kPagePositions;
    return std::min({spare_rows, undrawn - in_flight - 1, left_in_page});
  }

  // Chooses the draft tokens for its next step, which has at most `spare_rows` rows for them.
  void Draft(int spare_rows) {
    drafts.clear();
    if (may_draft()) drafts = drafter->Draft(tokens, in_flight, MostDrafts(spare_rows));
  }

  std::shared_ptr<Job> job;
  std::vector<int32_t> tokens = request().tokens;  // and then the draws that have been collected
  int computed = 0;                                // positions that have been queued
  int undrawn = request().max_tokens;              // draws yet to be collected
  int in_flight = 0;                               // pending steps that draw for it
  uint64_t turn = 0;                               // the lowest has the next prompt chunk
  uint64_t arrival = 0;
  bool attended = job->attended();  // as of this round
  std::optional<Slot> slot;
  std::unique_ptr<Drafter> drafter;  // may be null
  std::vector<int32_t> drafts;       // the draft tokens of its last step
};

}  // namespace glyd
