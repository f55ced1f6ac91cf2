#include "core/engine/speculation.h"

#include <algorithm>
#include <unordered_map>

namespace glyd {
namespace {

class LookupDrafter : public Drafter {
 public:
  std::vector<int32_t> Predict(absl::Span<const int32_t> tokens, int count) override {
    for (; indexed_ < tokens.size(); ++indexed_) {
      for (size_t length = kShortest; length <= std::min(kLongest, indexed_); ++length) {
        followers_[Key(tokens, indexed_, length)] = indexed_;
      }
    }
    for (size_t length = std::min(kLongest, tokens.size()); length >= kShortest; --length) {
      const auto found = followers_.find(Key(tokens, tokens.size(), length));
      if (found == followers_.end()) continue;
      // What lies between the match and the end is taken to repeat.
      const absl::Span<const int32_t> period = tokens.subspan(found->second);
      std::vector<int32_t> drafts(count);
      for (int i = 0; i < count; ++i) drafts[i] = period[i % period.size()];
      return drafts;
    }
    return {};
  }

 private:
  static constexpr size_t kShortest = 2;
  static constexpr size_t kLongest = 4;

  // Of the `length` tokens before `end`. A collision only makes a bad draft.
  static uint64_t Key(absl::Span<const int32_t> tokens, size_t end, size_t length) {
    uint64_t key = length;
    for (const int32_t token : tokens.subspan(end - length, length)) {
      key = Scramble(key) + static_cast<uint64_t>(token);
    }
    return key;
  }

  std::unordered_map<uint64_t, size_t> followers_;  // the position after a run's last occurrence
  size_t indexed_ = 0;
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

}  // namespace glyd
