// Which trailing pages the scopes keep, when there are more than they may: those of the marks that
// save the most tokens. Lasting pages go by age, and a mark is worth nothing without its own.
#pragma once

#include <cstdint>
#include <list>

#include "core/cache/page.h"

namespace glyd {

class KeptMarks {
 public:
  // A mark has `mark_pages` trailing pages. The `newest` pages are worth more than any others,
  // unless they are useless.
  KeptMarks(size_t mark_pages, int64_t newest) : mark_pages_(mark_pages), newest_(newest) {}

  // Sets the `worth` of the trailing pages in `kept`, whose newest page is last, and returns the
  // least. It does not allocate.
  int Appraise(std::list<Page>& kept);

 private:
  bool IsMark(const Prefix& prefix) const;
  int ClaimWorth(const Prefix& mark) const;

  const size_t mark_pages_;
  const int64_t newest_;
  uint64_t appraisals_ = 0;
};

}  // namespace glyd
