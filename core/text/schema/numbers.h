// Ranges of numbers, and whether a number that is partly written can still land in one.
#pragma once

#include <limits>
#include <string>

#include "absl/numeric/int128.h"
#include "core/text/schema/multiples.h"

namespace glyd::schema {

// Parsers read `12` exactly, and round `12.0` or `1.2e1` to a double. So each spelling has bounds
// of its own, both inclusive. The default range holds every number.
struct NumberRange {
  static constexpr double kLargest = std::numeric_limits<double>::max();

  static NumberRange AtLeast(absl::int128 bound, bool exclusive);
  static NumberRange AtLeast(double bound, bool exclusive);
  static NumberRange Integers() { return {.least = 1, .most = 0}; }

  NumberRange Negated() const { return {-most_integer, -least_integer, -most, -least}; }
  NumberRange Within(const NumberRange& other) const;
  bool IsEmpty() const;
  bool HasAny(const Multiples& multiples) const;
  bool is_of_integers() const { return least > most; }
  bool operator==(const NumberRange&) const = default;

  absl::int128 least_integer = -absl::Int128Max();
  absl::int128 most_integer = absl::Int128Max();
  double least = -kLargest;
  double most = kLargest;
};

// The multiples of the shortest decimal that rounds to `divisor`, which is above 0.
std::optional<Multiples> MultiplesOf(double divisor);

// The start of a JSON number.
class NumberText {
 public:
  // False where JSON or a limit on digits forbids `byte`; the text is then of no more use.
  bool Append(char byte);

  // Whether the text as it stands, or with more appended, is one of `multiples` in `range`.
  bool Matches(const NumberRange& range, const Multiples& multiples) const;
  bool CanReach(const NumberRange& range, const Multiples& multiples) const;

 private:
  // What was appended last.
  enum class Part { kNothing, kMinus, kWhole, kPoint, kFraction, kE, kExponentSign, kExponent };

  bool AppendDigit(char digit);
  bool MayHaveExponent(const NumberRange& range) const;
  bool ReachesInteger(const NumberRange& range, int most_digits) const;
  bool ReachesDouble(const NumberRange& range, bool may_grow) const;
  bool ReachesMultiple(const NumberRange& range, const Multiples& multiples, bool may_grow) const;

  Part part_ = Part::kNothing;
  bool negative_ = false;
  bool negative_exponent_ = false;
  absl::int128 whole_ = 0;
  std::string digits_;  // from the first that is not zero
  int point_ = 0;       // before its exponent, the magnitude is 0.`digits_` times 10^`point_`
  int fraction_digits_ = 0;
  int exponent_ = 0;
  int exponent_digits_ = 0;
};

}  // namespace glyd::schema
