// Windows moves a full GPU's memory to the host rather than refuse more, so Glyd stops by itself.
#include <gtest/gtest.h>

#include "core/planning/load_plan.h"
#include "tests/dispatch/gpu/cards.h"
#include "tests/support/random_model.h"

namespace glyd {
namespace {

// The fake card has 16 GiB free, and never refuses an allocation.
int64_t BudgetWhenAsked(int64_t budget) {
  InsertCard(kAmpere);
  const LoadOptions options{.device = {DeviceRequest::kCuda},
                            .executor = {.memory_budget = budget}};
  return PlanLoad(RandomModel().spec(), options).value().executor.memory_budget;
}

TEST(BudgetTest, IsAtMostWhatWasFreeOnTheGpu) {
  constexpr int64_t kGiB = 1 << 30;
  EXPECT_EQ(BudgetWhenAsked(0), 16 * kGiB - kGiB / 4);
  EXPECT_EQ(BudgetWhenAsked(20 * kGiB), 16 * kGiB - kGiB / 4);
  EXPECT_EQ(BudgetWhenAsked(3 * kGiB), 3 * kGiB);
}

}  // namespace
}  // namespace glyd
