#include "core/text/schema/multiples.h"

#include <algorithm>
#include <utility>

#include "core/text/schema/limits.h"

namespace glyd::schema {
namespace {

constexpr int kDigitsOfDouble = 15;
constexpr int kScaleOfNonMultiples = 6;
constexpr int kTriesPastAvoided = 64;

absl::int128 LargestDivisor() { return PowerOfTen(kMaxDivisorDigits + 1); }

absl::int128 LeastCommonMultiple(absl::int128 a, absl::int128 b) {
  absl::int128 common = a;
  for (absl::int128 rest = b; rest != 0;) common = std::exchange(rest, common % rest);
  return a / common * b;
}

}  // namespace

absl::int128 PowerOfTen(int exponent) {
  absl::int128 power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

std::optional<Multiples> Multiples::Of(absl::int128 digits, int exponent) {
  if (std::abs(exponent) > kMaxDivisorDigits || digits > LargestDivisor()) return std::nullopt;
  Multiples multiples;
  multiples.scale_ = std::max(1, -exponent);
  multiples.divisor_ = digits * PowerOfTen(exponent + multiples.scale_);
  return multiples.divisor_ <= LargestDivisor() ? std::optional(multiples) : std::nullopt;
}

std::optional<Multiples> Multiples::AtScale(int scale) const {
  Multiples scaled = *this;
  scaled.scale_ = std::max(scale, scale_);
  const absl::int128 factor = PowerOfTen(scaled.scale_ - scale_);
  bool fits = (scaled.divisor_ *= factor) <= LargestDivisor();
  for (absl::int128& avoided : scaled.avoided_) fits &= (avoided *= factor) <= LargestDivisor();
  return fits ? std::optional(scaled) : std::nullopt;
}

std::optional<Multiples> Multiples::Within(const Multiples& other) const {
  if (allows_all() || other.allows_all()) return allows_all() ? other : *this;
  std::optional<Multiples> both = AtScale(other.scale_);
  const std::optional<Multiples> more = other.AtScale(scale_);
  if (!both || !more) return std::nullopt;
  both->divisor_ = LeastCommonMultiple(both->divisor_, more->divisor_);
  for (const absl::int128 avoided : more->avoided_) {
    std::vector<absl::int128>& all = both->avoided_;
    if (std::find(all.begin(), all.end(), avoided) == all.end()) all.push_back(avoided);
  }
  const bool fits =
      both->divisor_ <= LargestDivisor() && both->avoided_.size() <= kTriesPastAvoided;
  return fits ? both : std::nullopt;
}

std::optional<Multiples> Multiples::Without(const Multiples& other) const {
  std::optional<Multiples> others = other.AtScale(allows_all() ? kScaleOfNonMultiples : scale_);
  if (!others) return std::nullopt;
  others->avoided_ = {std::exchange(others->divisor_, 1)};
  return Within(*others);
}

absl::int128 Multiples::MostWithFraction() const {
  return PowerOfTen(divisor_ == 1 && avoided_.empty() ? kMaxDigits : kDigitsOfDouble) - 1;
}

bool Multiples::AnyBetween(absl::int128 least, absl::int128 most, bool is_whole) const {
  if (least > most) return false;
  const absl::int128 step = is_whole ? LeastCommonMultiple(divisor_, PowerOfTen(scale_)) : divisor_;
  absl::int128 value = (least + step - 1) / step * step;
  for (int tries = 0; value <= most && tries < kTriesPastAvoided; ++tries, value += step) {
    const auto divides = [&](absl::int128 avoided) { return value % avoided == 0; };
    if (std::none_of(avoided_.begin(), avoided_.end(), divides)) return true;
  }
  return false;
}

}  // namespace glyd::schema
