// The numbers that "multipleOf" allows, in exact decimal arithmetic.
#pragma once

#include <optional>
#include <vector>

#include "absl/numeric/int128.h"

namespace glyd::schema {

absl::int128 PowerOfTen(int exponent);

// Values are counted in units of 10^-scale(). The default allows every number. What would be past
// the limit on a divisor's digits is nullopt.
class Multiples {
 public:
  static constexpr int kMaxDigits = 36;  // of a value in units

  // Of `digits` times 10^`exponent`.
  static std::optional<Multiples> Of(absl::int128 digits, int exponent);

  std::optional<Multiples> Within(const Multiples& other) const;

  // Less the multiples of `other`'s divisor. Of all numbers, only those with few decimals stay.
  std::optional<Multiples> Without(const Multiples& other) const;

  bool allows_all() const { return divisor_ == 0; }
  int scale() const { return scale_; }

  // The most units that a number with a fraction may have, and be a multiple still as a double.
  absl::int128 MostWithFraction() const;

  // Whether one of them, or a whole one, is between these counts of units, which are 0 or more.
  bool AnyBetween(absl::int128 least, absl::int128 most, bool is_whole) const;

 private:
  std::optional<Multiples> AtScale(int scale) const;

  int scale_ = 1;  // at least 1, so that 10.0 can be written
  absl::int128 divisor_ = 0;
  std::vector<absl::int128> avoided_;
};

}  // namespace glyd::schema
