#include "core/text/jinja/time_fields.h"

#include <string_view>

#include "absl/time/civil_time.h"

namespace glyd::jinja {
namespace {

constexpr const char* kDays[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                 "Thursday", "Friday", "Saturday"};
constexpr const char* kMonths[] = {"January",   "February", "March",    "April",
                                   "May",       "June",     "July",     "August",
                                   "September", "October",  "November", "December"};

std::string Padded(int64_t number, size_t width = 2, char filler = '0') {
  const std::string digits = std::to_string(number);
  return std::string(width > digits.size() ? width - digits.size() : 0, filler) + digits;
}

// Each letter of `fields` is a directive.
std::string Joined(std::string_view fields, const std::tm& time) {
  std::string text;
  for (const char field : fields) text += TimeField(field, time).value_or(std::string(1, field));
  return text;
}

}  // namespace

std::optional<std::string> TimeField(char directive, const std::tm& time) {
  const int year = time.tm_year + 1900;
  const int hour_of_twelve = (time.tm_hour + 11) % 12 + 1;
  const int since_monday = (time.tm_wday + 6) % 7;
  // In ISO 8601, a week belongs to the year of its Thursday.
  const absl::CivilDay thursday(year, time.tm_mon + 1, time.tm_mday - since_monday + 3);
  // clang-format off
  switch (directive) {
    case 'A': return kDays[time.tm_wday];
    case 'a': return std::string(kDays[time.tm_wday], 3);
    case 'B': return kMonths[time.tm_mon];
    case 'b':
    case 'h': return std::string(kMonths[time.tm_mon], 3);
    case 'C': return Padded(year / 100);
    case 'c': return Joined("a b e T Y", time);
    case 'D':
    case 'x': return Joined("m/d/y", time);
    case 'd': return Padded(time.tm_mday);
    case 'e': return Padded(time.tm_mday, 2, ' ');
    case 'F': return Joined("Y-m-d", time);
    case 'G': return Padded(thursday.year());
    case 'g': return Padded(thursday.year() % 100);
    case 'H': return Padded(time.tm_hour);
    case 'I': return Padded(hour_of_twelve);
    case 'j': return Padded(time.tm_yday + 1, 3);
    case 'k': return Padded(time.tm_hour, 2, ' ');
    case 'l': return Padded(hour_of_twelve, 2, ' ');
    case 'M': return Padded(time.tm_min);
    case 'm': return Padded(time.tm_mon + 1);
    case 'n': return "\n";
    case 'P': return time.tm_hour < 12 ? "am" : "pm";
    case 'p': return time.tm_hour < 12 ? "AM" : "PM";
    case 'R': return Joined("H:M", time);
    case 'r': return Joined("I:M:S p", time);
    case 'S': return Padded(time.tm_sec);
    case 'T':
    case 'X': return Joined("H:M:S", time);
    case 't': return "\t";
    case 'U': return Padded((time.tm_yday + 7 - time.tm_wday) / 7);
    case 'u': return Padded(since_monday + 1, 1);
    case 'V': return Padded((absl::GetYearDay(thursday) + 6) / 7);
    case 'W': return Padded((time.tm_yday + 7 - since_monday) / 7);
    case 'w': return Padded(time.tm_wday, 1);
    case 'Y': return Padded(year);
    case 'y': return Padded(year % 100);
    case '%': return "%";
    default: return std::nullopt;
  }
  // clang-format on
}

}  // namespace glyd::jinja
