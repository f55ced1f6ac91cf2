// What the scheduler's own tests meet only by chance.
#include "core/cache/page_pool.h"

#include "graphs/cpu/cpu_backend.h"
#include "tests/core/api/spy.h"
#include "tests/support/random_model.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

TEST(PagePoolTest, ARunThatIsPausedAgainBeforeItsPagesAreBackLosesNone) {
  for (const bool recurrent : {false, true}) {
    const RandomModel model({.recurrent = recurrent});
    Spy spy;
    const auto executor =
        spy.Wrap(LoadCpuExecutor(model.spec(), model, {.context = 1024, .threads = 1}).value());
    const CacheLayout& layout = executor->cache();
    PagePool pool(*executor, {.parking_bytes = static_cast<int64_t>(layout.page_bytes()) +
                                               layout.trailing().bytes});
    Cache cache;
    int computed = 0;
    ASSERT_OK(pool.Prepare(cache, computed, 1000, 1000));
    computed = 1000;
    pool.Release(cache, computed, /*hold=*/true);
    while (pool.shelves().has_idle_page()) ASSERT_OK(pool.shelves().Shrink());

    spy.LimitPages(0);
    EXPECT_THAT(pool.Prepare(cache, computed, 0, 1001), Fails(errors::kOutOfMemory, ""));
    pool.Release(cache, computed, /*hold=*/true);
    EXPECT_EQ(pool.ResumePoint(cache, 1000), 1000);
    pool.Release(cache, computed);
    EXPECT_LT(pool.ResumePoint(cache, 1000), 1000);
  }
}

}  // namespace
}  // namespace glyd
