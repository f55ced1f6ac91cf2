// The expert cache's bookkeeping, as the host runs it.
#include "kernels/cuda/offload/expert_frames.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "graphs/expert_room.h"
#include "tests/support/testing.h"

namespace glyd::cuda {
namespace {

using testing::ElementsAre;

constexpr int kLayers = 6;
constexpr int kExperts = 16;

class Cache {
 public:
  explicit Cache(int frames)
      : frames_(frames),
        frame_of_(size_t{kLayers} * kExperts, kAbsent),
        contents_(frames, kAbsent) {}

  // Gives the layer's experts that were fetched.
  std::vector<int> Need(int layer, const std::vector<int>& needed, int turns_in_use = 1) {
    const ExpertFrames frames{kLayers,        kExperts,         static_cast<int>(frames_.size()),
                              frames_.data(), frame_of_.data(), &turn_};
    std::vector<int> fetched;
    frames.Admit<OneThread>({layer, layer * kExperts, kExperts}, needed.data(),
                            static_cast<int>(needed.size()), turns_in_use,
                            [&](int, int expert, int frame) {
                              contents_.at(frame) = expert;
                              fetched.push_back(expert % kExperts);
                            });
    return fetched;
  }

  bool Holds(int layer, const std::vector<int>& experts) const {
    return std::ranges::all_of(experts, [&](int own) {
      const int expert = layer * kExperts + own;
      return frame_of_[expert] >= 0 && contents_[frame_of_[expert]] == expert;
    });
  }

 private:
  std::vector<Frame> frames_;
  std::vector<int> frame_of_;
  std::vector<int> contents_;
  uint64_t turn_ = 0;
};

std::vector<int> AllExperts() {
  std::vector<int> all(kExperts);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

TEST(ExpertFramesTest, ALayerReplacesItsLeastRecentlyUsedExpert) {
  Cache cache(3 * kLayers);
  EXPECT_THAT(cache.Need(0, {9}), ElementsAre(9));
  for (const int expert : {4, 5, 6}) EXPECT_THAT(cache.Need(2, {expert}), ElementsAre(expert));
  EXPECT_THAT(cache.Need(2, {4}), ElementsAre());
  EXPECT_THAT(cache.Need(2, {1}), ElementsAre(1));
  EXPECT_TRUE(cache.Holds(2, {1, 4, 6}));
  // The oldest is needed too, although it comes later in the list.
  EXPECT_THAT(cache.Need(2, {0, 6}), ElementsAre(0));
  EXPECT_TRUE(cache.Holds(2, {0, 1, 6}));
  EXPECT_TRUE(cache.Holds(0, {9}));
}

TEST(ExpertFramesTest, ReadingEveryExpertInTurnCostsOnlyTheFramesThatAreLent) {
  constexpr int kKept = 8;
  for (const int turns : {1, 2}) {
    Cache cache(kLayers * kKept + turns * (kExperts - kKept));
    for (int pass = 0; pass < 4; ++pass) {
      for (int layer = 0; layer < kLayers; ++layer) {
        const int misses = static_cast<int>(cache.Need(layer, AllExperts(), turns).size());
        EXPECT_LE(misses, pass == 0 ? kExperts : kExperts - kKept) << turns;
      }
    }
  }
}

TEST(ExpertFramesTest, WhatIsInUseIsNeverEvicted) {
  std::mt19937 random;
  for (const int turns : {1, 2}) {
    for (int frames = turns * kExperts; frames <= kLayers * kExperts; frames += 5) {
      Cache cache(frames);
      std::vector<int> before;
      for (int turn = 0; turn < 300; ++turn) {
        std::vector<int> needed;
        std::ranges::sample(AllExperts(), std::back_inserter(needed), random() % (kExperts + 3),
                            random);
        cache.Need(turn % kLayers, needed, turns);
        ASSERT_TRUE(cache.Holds(turn % kLayers, needed));
        ASSERT_TRUE(turns == 1 || cache.Holds((turn + kLayers - 1) % kLayers, before));
        before = needed;
      }
    }
  }
}

TEST(ExpertRoomTest, AFewLargeExpertsDoNotEnlargeEveryFrame) {
  std::vector<size_t> sizes(100, 1000);
  sizes[7] = 1001;
  sizes[20] = sizes[21] = 1500;
  const auto divide = [&](size_t bytes) {
    const ExpertRoom room = DivideExpertRoom(sizes, bytes, 10);
    return std::vector<size_t>{room.frame_bytes, size_t(room.frames), room.resident_bytes};
  };
  EXPECT_THAT(divide(50'500), ElementsAre(1001, 47, 3000));
  EXPECT_THAT(divide(0), ElementsAre(1001, 10, 3000));
  EXPECT_THAT(divide(13'500), ElementsAre(1001, 10, 3000));
  EXPECT_THAT(divide(1'000'000), ElementsAre(1500, 100, 0));
}

}  // namespace
}  // namespace glyd::cuda
