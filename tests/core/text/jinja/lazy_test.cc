#include "core/text/lazy.h"

#include <gtest/gtest.h>

#include <string>
#include <thread>

namespace glyd {
namespace {

// In the child of a fork(), the thread that was making the value never finishes.
TEST(Lazy, NobodyWaitsForAThreadThatIsMakingTheValueAndAllGetTheSameOne) {
  const Lazy<std::string> lazy;
  const std::string* theirs = nullptr;
  const std::string& ours = lazy.Get([&] {
    std::thread([&] { theirs = &lazy.Get([] { return std::string("first"); }); }).join();
    return std::string("second");
  });
  EXPECT_EQ(ours, "first");
  EXPECT_EQ(&ours, theirs);
  EXPECT_EQ(&lazy.Get([] { return std::string("third"); }), theirs);
}

}  // namespace
}  // namespace glyd
