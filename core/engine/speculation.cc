#include "core/engine/speculation.h"

#include <algorithm>

namespace glyd {
namespace {

// It searches afresh at each step, which takes a sliver of what attention does over the same
// tokens. An index would hold up the start of every reply in a long conversation.
class LookupDrafter : public Drafter {
 public:
  std::vector<int32_t> Predict(absl::Span<const int32_t> tokens, int count) override {
    const size_t size = tokens.size();
    size_t longest = kShortest - 1;
    size_t follower = 0;  // the position after the last of the longest matches
    for (size_t end = size - 1; end > longest && longest < kLongest; --end) {
      size_t length = 0;
      while (length < std::min(kLongest, end) &&
             tokens[end - 1 - length] == tokens[size - 1 - length]) {
        ++length;
      }
      if (length > longest) longest = length, follower = end;
    }
    if (follower == 0) return {};
    // What lies between the match and the end is taken to repeat.
    const absl::Span<const int32_t> period = tokens.subspan(follower);
    std::vector<int32_t> drafts(count);
    for (int i = 0; i < count; ++i) drafts[i] = period[i % period.size()];
    return drafts;
  }

 private:
  static constexpr size_t kShortest = 2;
  static constexpr size_t kLongest = 4;
};

}  // namespace

std::unique_ptr<Drafter> NewLookupDrafter() { return std::make_unique<LookupDrafter>(); }

int Drafter::Begin(absl::Span<const int32_t> tokens, int unseen, int most) {
  most = std::min(most, wanted());
  return most > 0 && BeginPredicting(tokens, unseen + most) ? most : 0;
}

std::vector<int32_t> Drafter::Draft(absl::Span<const int32_t> tokens, int unseen, int most) {
  most = std::min(most, wanted());
  rest_ = std::max(rest_ - 1, 0);
  if (most <= 0) return {};
  // The tokens that are not known yet have to be predicted too, and passed over.
  std::vector<int32_t> drafts = Predict(tokens, unseen + most);
  drafts.erase(drafts.begin(), drafts.begin() + std::min<ptrdiff_t>(unseen, std::ssize(drafts)));
  return drafts;
}

void Drafter::Record(int drafted, int accepted) {
  constexpr int kLongestDraft = 7;
  constexpr int kLongestRest = 128;
  length_ = std::min(accepted == drafted ? 2 * length_ + 1 : accepted + 1, kLongestDraft);
  rest_ = accepted > 0 ? 0 : next_rest_;
  next_rest_ = accepted > 0 ? std::max(next_rest_ / 2, 1) : std::min(2 * next_rest_, kLongestRest);
}

void DraftAccount::RecordStep(int replies, DraftCounts step) {
  // In steps. One with drafts has more rows, and the device idles until the host has its results.
  constexpr double kAllowance = 0.002;
  constexpr double kCostOfWaiting = 0.1;
  constexpr double kCostOfRow = 0.02;
  constexpr double kMostCredit = 4;
  counts_.drafted += step.drafted;
  counts_.accepted += step.accepted;
  if (credit_ < kFirstCredit) credit_ += kAllowance;
  if (step.drafted > 0) {
    credit_ += static_cast<double>(step.accepted) / replies - kCostOfWaiting -
               kCostOfRow * static_cast<double>(step.drafted);
  }
  credit_ = std::min(credit_, kMostCredit);
}

}  // namespace glyd
