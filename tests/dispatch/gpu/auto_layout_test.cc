// The layout that `auto` chooses on each kind of card.
#include "tests/core/api/harness.h"
#include "tests/dispatch/fake_driver/fake_driver.h"

namespace glyd {
namespace {

Owned<glyd_model> LoadOn(const Card& card, const Settings& settings = {}) {
  InsertCard(card);
  Owned<glyd_model> model;
  Must(glyd_model_load(kChatModel, Options(settings), model.out()));
  return model;
}

// The clocks and bus widths of real cards, under a name that says nothing.
const Card kRtx3060{"A card", 86, 80, 28, 99 << 10, 1777, 7501, 192};
const Card kRtx4090{"A card", 89, 80, 128, 99 << 10, 2520, 10501, 384};
const Card kRtx5090{"A card", 120, 120, 170, 99 << 10, 2407, 14001, 512};
const Card kA100{"A card", 80, 80, 108, 163 << 10, 1410, 1593, 5120};
const Card kH100{"A card", 90, 90, 132, 227 << 10, 1980, 2619, 5120};
const Card kH100Pcie{"A card", 90, 90, 114, 227 << 10, 1755, 1593, 5120};

TEST(AutoLayout, IsSmallestWhereMemoryBoundsIt) {
  const auto layout = [](const Card& card, const Settings& settings = {}) {
    return FactsOf(LoadOn(card, settings)).Text("layout");
  };
  for (const Card& card : {kRtx3060, kRtx4090, kRtx5090}) {
    EXPECT_EQ(layout(card), "smallest") << card.multiprocessors;
  }
  for (const Card& card : {kA100, kH100, kH100Pcie}) {
    EXPECT_EQ(layout(card), "12bit") << card.multiprocessors;
  }
  EXPECT_EQ(layout(kRtx4090, {{"layout", "12bit"}}), "12bit");
  EXPECT_EQ(layout(kRtx4090, {{"device", "cpu"}}), "12bit");
  for (int Card::*unknown : {&Card::megahertz, &Card::memory_megahertz, &Card::memory_bus_bits}) {
    Card card = kRtx4090;
    card.*unknown = 0;
    EXPECT_EQ(layout(card), "12bit");
  }
}

}  // namespace
}  // namespace glyd
