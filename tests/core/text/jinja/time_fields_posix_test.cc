#include "core/text/jinja/time_fields.h"

#include <gtest/gtest.h>

#include <string_view>

namespace glyd::jinja {
namespace {

// Through every hour, and every way in which a year can begin.
TEST(TimeFieldTest, IsWhatTheCLibraryGives) {
  for (std::time_t second = 1'600'000'000; second < 2'000'000'000; second += 86400 + 3671) {
    std::tm time{};
    gmtime_r(&second, &time);
    for (const char directive : std::string_view("aAbBcCdDeFgGhHIjklmMnpPrRStTuUVwWxXyY%")) {
      char expected[64];
      std::strftime(expected, sizeof expected, std::string({'%', directive}).c_str(), &time);
      ASSERT_EQ(TimeField(directive, time), expected) << directive << " at " << second;
    }
  }
  EXPECT_EQ(TimeField('Q', {}), std::nullopt);
}

}  // namespace
}  // namespace glyd::jinja
