// What the GPU back end launches follows from what a card can do, and never from what it is called.
#include <algorithm>
#include <set>

#include "kernels/cuda/driver/kernel.h"
#include "tests/dispatch/gpu/cards.h"
#include "tests/graphs/driver.h"

namespace glyd {

void PrintTo(const Card& card, std::ostream* out) { *out << "sm_" << card.capability; }

void PrintTo(const Launch& launch, std::ostream* out) {
  *out << launch.kernel << ", grid " << testing::PrintToString(launch.grid) << ", "
       << launch.threads << " threads, " << launch.shared_bytes << " shared bytes"
       << (launch.dependent ? ", dependent" : "");
}

namespace {

std::string PathOf(const Card& card) {
  InsertCard(card);
  return SurveyCuda().devices.at(0).path;
}

bool UsesWgmma(const Launch& launch) { return launch.kernel.find("Wgmma") != std::string::npos; }

testing::AssertionResult Same(const std::vector<Launch>& a, const std::vector<Launch>& b) {
  if (a == b) return testing::AssertionSuccess();
  const auto [left, right] = std::ranges::mismatch(a, b);
  return testing::AssertionFailure()
         << "launch " << left - a.begin() << " is\n"
         << (left == a.end() ? "none" : testing::PrintToString(*left)) << "\nand\n"
         << (right == b.end() ? "none" : testing::PrintToString(*right));
}

class CardTest : public testing::TestWithParam<Card> {};
INSTANTIATE_TEST_SUITE_P(, CardTest, testing::ValuesIn(kCards), testing::PrintToStringParamName());

TEST_P(CardTest, ADryRunCountsWhatALoadAllocates) {
  InsertCard(GetParam());
  const RandomModel model = RandomModel::Uneven();
  const ExecutorOptions options{.host_embedding = true, .context = 4096, .threads = 1};
  const MemoryNeeds needs = CudaMemoryNeeds(PlanStep(model.spec()), options, GetParam().capability);
  Driver driver({"fake", true}, model, options);
  Require(driver->SetSampling(0, {.presence_penalty = 1}, std::vector<TokenBias>(512), {}));
  Require(driver->SetMask(0, std::vector<uint32_t>(CeilDiv(model.spec().vocabulary, 32))));
  Require(driver->AllocatePage(PageKind::kLasting));
  const ExecutorFacts facts = driver->facts();
  EXPECT_EQ(facts.used_bytes - facts.weight_bytes, needs.working_bytes + needs.page_bytes);
}

TEST_P(CardTest, GetsTheSameLaunchesUnderAnyName) {
  Card card = GetParam();
  const std::vector<Launch> launches = LaunchesOn(card);
  const std::string path = PathOf(card);
  for (const char* name :
       {"NVIDIA H100 80GB HBM3", "NVIDIA A100", "AMD Instinct MI300X", "cutlass", ""}) {
    card.name = name;
    EXPECT_TRUE(Same(LaunchesOn(card), launches)) << name;
    EXPECT_EQ(PathOf(card), path) << name;
  }
}

TEST_P(CardTest, IsAskedForWhatItHasAndNoMore) {
  const Card& card = GetParam();
  const std::vector<Launch> launches = LaunchesOn(card);
  for (const Launch& launch : launches) {
    const auto [x, y, z] = launch.grid;
    ASSERT_TRUE(launch.shared_bytes <= card.shared_bytes && launch.threads <= 1024 &&
                std::min({x, y, z}) > 0 && std::max(y, z) <= 65535)
        << testing::PrintToString(launch);
  }
  const bool wgmma = std::ranges::any_of(launches, UsesWgmma);
  const bool dependent = std::ranges::any_of(launches, &Launch::dependent);
  EXPECT_EQ(wgmma, card.capability == 90);
  // Code from older PTX would not wait for the kernel ahead.
  EXPECT_EQ(dependent, card.ptx >= 90);

  const std::string path = PathOf(card);
  EXPECT_EQ(path.find("wgmma") != std::string::npos, wgmma) << path;
  EXPECT_EQ(path.find("dependent launch") != std::string::npos, dependent) << path;
}

TEST_P(CardTest, GetsThePortableKernelsWhenHeldTo80) {
  Card ampere = kAmpere;
  ampere.multiprocessors = GetParam().multiprocessors;
  EXPECT_TRUE(Same(LaunchesOn(GetParam(), 80), LaunchesOn(ampere)));
}

TEST_P(CardTest, LeavesRoomForTheNextProductToStartEarly) {
  const Card& card = GetParam();
  // A multiprocessor has this much more than a block may, and sets it aside for each block.
  constexpr size_t kReserved = 1024;
  int products = 0;
  for (const Launch& launch : LaunchesOn(card)) {
    if (launch.kernel.find("NarrowProduct") == std::string::npos) continue;
    ++products;
    EXPECT_EQ(launch.grid[0], card.multiprocessors);
    if (card.ptx < 90) continue;
    // Two blocks fit, and never three.
    ASSERT_EQ((card.shared_bytes + kReserved) / (launch.shared_bytes + kReserved), 2)
        << testing::PrintToString(launch);
  }
  EXPECT_GT(products, 0);
}

// Or two of the next product's blocks would share a multiprocessor, while another had none.
TEST_P(CardTest, KeepsHalfOfEachMultiprocessorTakenBetweenProducts) {
  const std::vector<Launch> launches = LaunchesOn(GetParam());
  int pairs = 0;
  for (size_t i = 1; i < launches.size(); ++i) {
    const Launch &mixer = launches[i - 1], &product = launches[i];
    const bool whole_heads = mixer.kernel.find("RecurrenceFormE0") != std::string::npos;
    if ((mixer.kernel.find("StepAttention") == std::string::npos && !whole_heads) ||
        product.kernel.find("NarrowProduct") == std::string::npos || !product.dependent) {
      continue;
    }
    ++pairs;
    EXPECT_EQ(mixer.grid, product.grid);
    EXPECT_GE(mixer.shared_bytes, product.shared_bytes);
  }
  EXPECT_EQ(pairs > 0, GetParam().ptx >= 90);
}

// Or the tests above would pass over some.
TEST(Dispatch, ReachesEveryKindOfProductAndMixer) {
  std::set<std::string> left;
  for (const auto* kernel = cuda::glyd_embedded_kernels; kernel->id != nullptr; ++kernel) {
    const std::string name = kernel->name;
    for (const char* kind : {"Product", "Attention", "Recurrence", "Experts"}) {
      if (name.find(kind) != name.npos) left.insert(name);
    }
  }
  ASSERT_FALSE(left.empty());
  for (const Card& card : kCards) {
    for (const Launch& launch : LaunchesOn(card)) left.erase(launch.kernel);
  }
  EXPECT_THAT(left, testing::IsEmpty());
}

TEST(Dispatch, ChangesWithTheCapabilityUnderOneName) {
  const auto hopper_as = [](int capability) {
    Card card = kHopper;
    card.capability = card.ptx = capability;
    return card;
  };
  for (const auto& [a, b] : {std::pair(80, 90), std::pair(80, 120), std::pair(90, 120)}) {
    EXPECT_FALSE(Same(LaunchesOn(hopper_as(a)), LaunchesOn(hopper_as(b)))) << a << " and " << b;
    EXPECT_NE(PathOf(hopper_as(a)), PathOf(hopper_as(b)));
  }
}

TEST(Dispatch, RefusesTooManyQueryHeadsForOneKey) {
  InsertCard(kHopper);
  const RandomModel model({.heads = 513, .kv_heads = 1, .head_size = 2});
  EXPECT_THAT(LoadCudaExecutor(model.spec(), model, {.context = 64}),
              Fails(errors::kUnsupported, "at most 512 query heads"));
}

TEST(Dispatch, RefusesAnOldCardUnderANewName) {
  InsertCard({kHopper.name, 75, 75, 40, 64 << 10});
  const RandomModel model;
  EXPECT_THAT(LoadCudaExecutor(model.spec(), model, {.context = 64}),
              Fails(errors::kUnavailable, "compute capability 8.0"));
  EXPECT_TRUE(Launches().empty());
}

}  // namespace
}  // namespace glyd
