#include "core/text/schema/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "core/text/schema/limits.h"

namespace glyd::schema {
namespace {

constexpr int kLargestExponent = 999;
static_assert(kMaxExponentDigits == 3);

absl::int128 LargestInteger() {
  static_assert(kMaxWholeDigits == 38);
  constexpr absl::int128 kTenToThe19 = uint64_t{10'000'000'000'000'000'000U};
  return kTenToThe19 * kTenToThe19 - 1;
}

double NextAbove(double value) { return std::nextafter(value, HUGE_VAL); }

// 0.`digits` times 10^`point`: the shortest decimal that rounds to a double. Rounding keeps order,
// so any decimal between two of these rounds to a double between theirs.
struct Decimal {
  explicit Decimal(double magnitude) {
    if (magnitude == 0) return;
    char text[32] = {};
    std::to_chars(text, text + sizeof(text) - 1, magnitude, std::chars_format::scientific);
    const char* next = text;
    for (; *next != 'e'; ++next) {
      if (*next != '.') digits += *next;
    }
    point = std::atoi(next + 1) + 1;
  }

  int point = -10 * kLargestExponent;
  std::string digits;
};

// Whether 0.`digits` times 10^p is within the bounds for some p from `first` to `last`, with any
// further digits if `may_grow`. Zero does not count.
bool Reaches(std::string_view digits, bool may_grow, int first, int last, const Decimal& least,
             const Decimal& most) {
  const std::string_view floor = least.digits;
  const bool covers_floor = digits >= (may_grow ? floor.substr(0, digits.size()) : floor);
  const int point = std::max(first, least.point + (covers_floor ? 0 : 1));
  const std::string_view lowest =
      digits.empty() ? "1" : digits.substr(0, digits.find_last_not_of('0') + 1);
  return point <= last && (point < most.point || (point == most.point && lowest <= most.digits));
}

absl::int128 ValueOfDigits(std::string_view digits) {
  absl::int128 value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return value;
}

// `magnitude` in units of 10^-`scale`, rounded down or up.
absl::int128 InUnits(double magnitude, int scale, bool rounds_up) {
  const Decimal decimal(magnitude);
  const int size = std::max(decimal.point + scale, 0);
  if (size > Multiples::kMaxDigits) return PowerOfTen(Multiples::kMaxDigits);
  std::string digits = decimal.digits;
  digits.resize(size, '0');
  return ValueOfDigits(digits) + (rounds_up && std::ssize(decimal.digits) > size ? 1 : 0);
}

// The magnitudes of one sign that a range allows, in the units of some multiples.
class Units {
 public:
  Units(const NumberRange& range, const Multiples& multiples, bool is_negative)
      : multiples_(multiples) {
    const NumberRange magnitudes = is_negative ? range.Negated() : range;
    const absl::int128 floor = is_negative ? 1 : 0;
    const int scale = multiples.scale();
    const absl::int128 end = PowerOfTen(kMaxDivisorDigits);  // parsers round what is past 64 bits
    static_assert(2 * kMaxDivisorDigits <= Multiples::kMaxDigits);
    least_whole_ = std::clamp(magnitudes.least_integer, floor, end) * PowerOfTen(scale);
    most_whole_ =
        std::clamp<absl::int128>(magnitudes.most_integer, -1, end - 1) * PowerOfTen(scale);
    if (std::max(magnitudes.least, 0.0) > magnitudes.most) return;
    least_ = std::max(InUnits(std::max(magnitudes.least, 0.0), scale, /*rounds_up=*/true), floor);
    most_ = std::min(InUnits(magnitudes.most, scale, /*rounds_up=*/false),
                     multiples.MostWithFraction());
  }

  // Among the `count` values from `first` on.
  bool HasWhole(absl::int128 first, absl::int128 count) const {
    return multiples_.AnyBetween(std::max(first, least_whole_),
                                 std::min(first + count - 1, most_whole_), /*is_whole=*/true);
  }
  bool HasFraction(absl::int128 first, absl::int128 count) const {
    return multiples_.AnyBetween(std::max(first, least_), std::min(first + count - 1, most_),
                                 /*is_whole=*/false);
  }
  bool Has(absl::int128 first, absl::int128 count) const {
    return HasWhole(first, count) || HasFraction(first, count);
  }
  bool HasAny() const { return Has(0, PowerOfTen(Multiples::kMaxDigits)); }

 private:
  const Multiples& multiples_;
  absl::int128 least_whole_;
  absl::int128 most_whole_;
  absl::int128 least_ = 1;
  absl::int128 most_ = 0;
};

}  // namespace

std::optional<Multiples> MultiplesOf(double divisor) {
  const Decimal decimal(divisor);
  return Multiples::Of(ValueOfDigits(decimal.digits),
                       decimal.point - static_cast<int>(decimal.digits.size()));
}

NumberRange NumberRange::AtLeast(absl::int128 bound, bool exclusive) {
  const absl::int128 least_integer = bound + (exclusive ? 1 : 0);
  const auto nearest = static_cast<double>(bound);
  return {.least_integer = least_integer,
          .least = absl::int128(nearest) < least_integer ? NextAbove(nearest) : nearest};
}

NumberRange NumberRange::AtLeast(double bound, bool exclusive) {
  // Many parsers round an integer this large, perhaps onto the bound.
  if (exclusive && std::abs(bound) >= 0x1p63) return AtLeast(NextAbove(bound), false);
  constexpr double kPastAnyInteger = 1.5e38;
  const double near = std::clamp(bound, -kPastAnyInteger, kPastAnyInteger);
  return {.least_integer =
              exclusive ? absl::int128(std::floor(near)) + 1 : absl::int128(std::ceil(near)),
          .least = exclusive ? NextAbove(bound) : bound};
}

NumberRange NumberRange::Within(const NumberRange& other) const {
  return {std::max(least_integer, other.least_integer), std::min(most_integer, other.most_integer),
          std::max(least, other.least), std::min(most, other.most)};
}

bool NumberRange::IsEmpty() const {
  return least > most &&
         std::max(least_integer, -LargestInteger()) > std::min(most_integer, LargestInteger());
}

bool NumberRange::HasAny(const Multiples& multiples) const {
  if (multiples.allows_all()) return !IsEmpty();
  return Units(*this, multiples, /*is_negative=*/false).HasAny() ||
         Units(*this, multiples, /*is_negative=*/true).HasAny();
}

bool NumberText::Append(char byte) {
  if (byte >= '0' && byte <= '9') return AppendDigit(byte);
  if (byte == '-' && part_ == Part::kNothing) {
    negative_ = true;
    part_ = Part::kMinus;
  } else if (byte == '.' && part_ == Part::kWhole) {
    part_ = Part::kPoint;
  } else if ((byte == 'e' || byte == 'E') && (part_ == Part::kWhole || part_ == Part::kFraction)) {
    part_ = Part::kE;
  } else if ((byte == '-' || byte == '+') && part_ == Part::kE) {
    negative_exponent_ = byte == '-';
    part_ = Part::kExponentSign;
  } else {
    return false;
  }
  return true;
}

bool NumberText::AppendDigit(char digit) {
  if (part_ >= Part::kE) {
    part_ = Part::kExponent;
    exponent_ = exponent_ * 10 + (digit - '0');
    return ++exponent_digits_ <= kMaxExponentDigits;
  }
  const bool is_significant = digit != '0' || !digits_.empty();
  if (part_ >= Part::kPoint) {
    part_ = Part::kFraction;
    if (is_significant) digits_ += digit;
    if (!is_significant && --point_ < -kMaxLeadingZeros) return false;
    return ++fraction_digits_ <= kMaxFractionDigits;
  }
  if ((part_ == Part::kWhole && whole_ == 0) || point_ == kMaxWholeDigits) return false;
  part_ = Part::kWhole;
  whole_ = whole_ * 10 + (digit - '0');
  if (is_significant) {
    digits_ += digit;
    ++point_;
  }
  return true;
}

bool NumberText::Matches(const NumberRange& range, const Multiples& multiples) const {
  if (!multiples.allows_all()) return ReachesMultiple(range, multiples, false);
  if (part_ == Part::kWhole) return ReachesInteger(range, point_);
  return (part_ == Part::kFraction || part_ == Part::kExponent) && ReachesDouble(range, false);
}

bool NumberText::CanReach(const NumberRange& range, const Multiples& multiples) const {
  if (!multiples.allows_all()) return ReachesMultiple(range, multiples, true);
  return (part_ <= Part::kWhole && ReachesInteger(range, kMaxWholeDigits)) ||
         ReachesDouble(range, true);
}

// With any exponent to come, a model could run far past a bound before it was stopped.
bool NumberText::MayHaveExponent(const NumberRange& range) const {
  return (whole_ >= 1 && whole_ <= 9) ||
         (range.least == -NumberRange::kLargest && range.most == NumberRange::kLargest);
}

bool NumberText::ReachesInteger(const NumberRange& range, int most_digits) const {
  const NumberRange magnitudes = negative_ ? range.Negated() : range;
  const absl::int128 least = std::max<absl::int128>(magnitudes.least_integer, negative_ ? 1 : 0);
  const absl::int128 most = std::min(magnitudes.most_integer, LargestInteger());
  if (least > most) return false;
  if (part_ != Part::kWhole) return true;
  if (whole_ == 0) return least == 0;
  absl::int128 low = whole_;
  absl::int128 high = whole_;
  for (int digits = point_; digits < most_digits && high < least; ++digits) {
    low *= 10;
    high = high * 10 + 9;
  }
  return high >= least && low <= most;
}

bool NumberText::ReachesDouble(const NumberRange& range, bool may_grow) const {
  const NumberRange magnitudes = negative_ ? range.Negated() : range;
  const bool has_exponent = part_ >= Part::kE;
  if (std::max(magnitudes.least, 0.0) > magnitudes.most) return false;
  if (has_exponent && !MayHaveExponent(range)) return false;
  if (part_ < Part::kWhole || (digits_.empty() && magnitudes.least <= 0)) return true;
  if (digits_.empty() && !may_grow) return false;

  const Decimal least(std::max(magnitudes.least, 0.0));
  const Decimal most(magnitudes.most);
  const auto reaches = [&](int first, int last) {
    return Reaches(digits_, may_grow && !has_exponent, first, last, least, most);
  };
  if (digits_.empty()) return reaches(-kMaxLeadingZeros, point_);
  if (may_grow && part_ <= Part::kE && MayHaveExponent(range)) {
    return reaches(point_ - kLargestExponent, point_ + kLargestExponent);
  }
  if (part_ == Part::kWhole) return reaches(point_, kMaxWholeDigits);

  const int more_digits = may_grow && has_exponent ? kMaxExponentDigits - exponent_digits_ : 0;
  for (int added = 0, low = exponent_, high = exponent_; added <= more_digits; ++added) {
    if (negative_exponent_ ? reaches(point_ - high, point_ - low)
                           : reaches(point_ + low, point_ + high)) {
      return true;
    }
    low *= 10;
    high = high * 10 + 9;
  }
  return false;
}

// A multiple has no exponent, and no more decimals than its divisor.
bool NumberText::ReachesMultiple(const NumberRange& range, const Multiples& multiples,
                                 bool may_grow) const {
  const int scale = multiples.scale();
  if (part_ >= Part::kE || fraction_digits_ > scale || point_ + scale > Multiples::kMaxDigits)
    return false;
  const Units units(range, multiples, negative_);
  if (part_ < Part::kWhole) return may_grow && units.HasAny();
  absl::int128 count = PowerOfTen(scale - fraction_digits_);
  absl::int128 first = ValueOfDigits(digits_) * count;
  if (part_ == Part::kWhole && !may_grow) return units.HasWhole(first, 1);
  if (!may_grow) return part_ == Part::kFraction && units.HasFraction(first, 1);
  if (part_ != Part::kWhole) return units.HasFraction(first, count);
  if (whole_ == 0) return units.Has(first, count);
  for (int digits = point_ + scale; digits <= Multiples::kMaxDigits; ++digits) {
    if (units.Has(first, count)) return true;
    first *= 10;
    count *= 10;
  }
  return false;
}

}  // namespace glyd::schema
