#include "core/text/schema/prospects.h"

#include <algorithm>

namespace glyd::schema {
namespace {

// The least rank that may follow a key of this one.
int32_t RankAfter(int32_t rank) { return rank == Member::kUnlisted ? rank : rank + 1; }

class Outlook {
 public:
  Outlook(const Shape& object, const WrittenKeys& written, absl::FunctionRef<bool(RuleId)> fits)
      : object_(object), count_(std::ssize(written.all)), states_(object.members.size()) {
    const Member* last = written.last ? object.Find(*written.last) : nullptr;
    const int32_t floor = !written.last ? 0 : last ? RankAfter(last->rank) : Member::kUnlisted;
    for (const Member& member : object.members) {
      State& state = StateOf(member);
      state.is_written = Contains<int64_t>(written.all, member.name);
      state.is_open = !state.is_written && member.rank >= floor && fits(member.value);
      state.is_needed |= member.is_required;
      has_needs_ |= !member.needs.empty();
      if (state.is_open && count_ < object.least) open_ranks_.push_back(member.rank);
      if (!state.is_written) continue;
      for (const WordId need : member.needs) StateOf(*object.Find(need)).is_needed = true;
    }
    std::ranges::sort(open_ranks_);
    for (const Member& member : object.members) {
      State& state = StateOf(member);
      state.is_needed &= !state.is_written;
      if (!state.is_needed) continue;
      ++needed_;
      is_blocked_ |= !state.is_open;
      ceiling_ = std::min(ceiling_, member.rank);
    }
  }

  Prospects Foresee(const std::vector<const OtherKeys*>& others, int64_t spare) {
    Prospects prospects;
    if (is_blocked_) return prospects;
    spare_ = spare;
    for (const Member& member : object_.members) {
      if (StateOf(member).is_open && MayComeNext(member)) prospects.members.push_back(member.name);
    }
    --spare_;
    if (!others.empty() && MayComeNext(other_)) prospects.others = others;
    return prospects;
  }

 private:
  struct State {
    bool is_written = false;
    bool is_open = false;  // it may still come
    bool is_needed = false;
  };

  State& StateOf(const Member& member) { return states_[&member - object_.members.data()]; }

  bool MayFollow(const Member& member, const Member& next) {
    return &member != &next && StateOf(member).is_open && member.rank >= RankAfter(next.rank);
  }

  bool CanMeetNeeds(const Member& member, const Member& next) {
    return std::ranges::all_of(member.needs, [&](WordId need) {
      const Member& needed = *object_.Find(need);
      return &needed == &next || StateOf(needed).is_written || MayFollow(needed, next);
    });
  }

  bool MayComeNext(const Member& next) {
    if (next.rank > ceiling_ || !CanMeetNeeds(next, next)) return false;
    int64_t fewest = count_ + needed_ + (&next != &other_ && StateOf(next).is_needed ? 0 : 1);
    for (const WordId need : next.needs) {
      const State& state = StateOf(*object_.Find(need));
      if (!state.is_written && !state.is_needed) ++fewest;
    }
    if (std::max(fewest, object_.least) > object_.most) return false;
    if (fewest >= object_.least) return true;
    int64_t most = count_ + 1 + spare_;
    if (!has_needs_) {
      const auto first = std::ranges::lower_bound(open_ranks_, RankAfter(next.rank));
      const bool counts_itself = &next != &other_ && !next.is_listed();
      return most + (open_ranks_.end() - first) - (counts_itself ? 1 : 0) >= object_.least;
    }
    for (auto member = object_.members.begin();
         most < object_.least && member != object_.members.end(); ++member) {
      if (MayFollow(*member, next) && CanMeetNeeds(*member, next)) ++most;
    }
    return most >= object_.least;
  }

  const Shape& object_;
  const Member other_ = {.name = -1, .value = kAnything};  // stands for any key that names none
  const int64_t count_;
  std::vector<State> states_;
  std::vector<int32_t> open_ranks_;  // sorted; kept while there are too few keys
  int64_t needed_ = 0;
  int64_t spare_ = 0;                    // keys that name no member
  int32_t ceiling_ = Member::kUnlisted;  // a key of higher rank would pass over a needed one
  bool is_blocked_ = false;
  bool has_needs_ = false;
};

}  // namespace

Prospects Foresee(const Shape& object, const WrittenKeys& written,
                  absl::FunctionRef<bool(RuleId)> fits) {
  std::vector<const OtherKeys*> others;
  int64_t spare = 0;
  for (const OtherKeys& keys : object.others) {
    if (!fits(keys.value)) continue;
    int64_t left = keys.count;
    for (size_t i = 0; keys.count < Automaton::kMany && i < written.texts.size(); ++i) {
      const auto& [key, text] = written.texts[i];
      if (object.Find(key) == nullptr && keys.names->Accepts(text)) --left;
    }
    if (left > 0) others.push_back(&keys);
    spare += left;
  }
  return Outlook(object, written, fits).Foresee(others, spare);
}

uint64_t TestsToForesee(const Shape& object, const WrittenKeys& written) {
  uint64_t needs = 0;
  for (const Member& member : object.members) needs += member.needs.size();
  const bool counts_followers = needs > 0 && std::ssize(written.all) + 1 < object.least;
  return (object.members.size() + needs) * (counts_followers ? object.members.size() : 1) +
         object.others.size() * (1 + written.texts.size());
}

bool MayClose(const Shape& object, const WrittenKeys& written) {
  const auto has = [&](WordId name) { return Contains<int64_t>(written.all, name); };
  const auto is_content = [&](const Member& member) {
    if (member.needs.empty()) return !member.is_required || has(member.name);
    return has(member.name) ? std::ranges::all_of(member.needs, has) : !member.is_required;
  };
  return std::ssize(written.all) >= object.least && std::ranges::all_of(object.members, is_content);
}

bool HasScarceKeys(const Shape& object) {
  return std::ranges::any_of(
      object.others, [](const OtherKeys& keys) { return keys.names && keys.names->is_scarce(); });
}

}  // namespace glyd::schema
