#include "kernels/cpu/thread_pool.h"

#include <chrono>
#include <ctime>
#include <latch>
#include <new>
#include <stdexcept>

#include "tests/support/testing.h"

namespace glyd::cpu {
namespace {

TEST(ThreadPoolTest, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    ASSERT_OK_AND_ASSIGN(const auto pool, ThreadPool::Start(threads));
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> runs(round % 9);
      ASSERT_OK(pool->Run(round % 9, [&](int task) { ++runs.at(task); }));
      ASSERT_THAT(runs, testing::Each(1));
    }
  }
}

TEST(ThreadPoolTest, AnExceptionOnAWorkerIsAFailure) {
  ASSERT_OK_AND_ASSIGN(const auto pool, ThreadPool::Start(3));
  std::latch all_threads(3);
  const auto starve = [&](int) {
    all_threads.arrive_and_wait();
    throw std::bad_alloc();
  };
  EXPECT_THAT(pool->Run(3, starve), Fails(errors::kOutOfMemory, "memory"));
  EXPECT_THAT(pool->Run(1, [](int) { throw std::logic_error(""); }),
              Fails(errors::kBug, "exception"));
  EXPECT_OK(pool->Run(3, [](int) {}));
}

TEST(ThreadPoolTest, SleepsWhenIdleAndWakesForWork) {
  ASSERT_OK_AND_ASSIGN(const auto pool, ThreadPool::Start(4));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20);
  std::latch all_threads(4);
  EXPECT_OK(pool->Run(4, [&](int) { all_threads.arrive_and_wait(); }));
}

}  // namespace
}  // namespace glyd::cpu
