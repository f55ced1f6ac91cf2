// Which experts are in the expert cache, and which one must go to make room for another. A warp
// runs this code in a decode step, and the host runs it for a long prompt.
//
// The cache is an array of frames, each with room for one expert. Frame f belongs to layer
// f % layers, which replaces the least recently used of its own frames. One order for all layers
// would not do: a prompt or a large batch reads nearly every expert in turn, and would always evict
// those that it needs next. A layer that needs more experts at once than it has frames borrows
// others from the end of the array, so such a pass leaves the rest of the cache as it was.
#pragma once

#include <cstdint>

#include "kernels/base/bf16.h"

namespace glyd::cuda {

// In place of an expert's frame.
inline constexpr int kAbsent = -1;
inline constexpr int kResident = -2;  // it is on the device for good, outside the frames

struct Frame {
  uint64_t used = 0;     // the turn in which its expert was last needed
  int expert = kAbsent;  // or none
};

// The experts of all layers are numbered together. Only layers that have experts count.
struct ExpertLayer {
  GLYD_HOST_DEVICE bool Has(int expert) const {
    return expert >= first && expert < first + experts;
  }

  int index;
  int first;
  int experts;
};

// The threads that run the code below together, where there is only one.
struct OneThread {
  static constexpr int kSize = 1;
  static int Index() { return 0; }
  static void Sync() {}
  static uint64_t Least(uint64_t own) { return own; }
  template <class T>
  static T Load(const T* value) {
    return *value;
  }
};

struct ExpertFrames {
  // Takes a turn, in which each of the layer's `needed` experts gets a frame. For each that had
  // none, one thread calls fetch(misses so far, expert, frame). Returns the number of misses.
  //
  // The experts of the last `turns_in_use` turns, this one included, keep their frames. So there
  // must be at least turns_in_use x most_experts frames.
  template <class Team, class Fetch>
  GLYD_HOST_DEVICE int Admit(ExpertLayer layer, const int* needed, int count, int turns_in_use,
                             Fetch fetch) const {
    const uint64_t now = Team::Load(turn) + 1;
    for (int i = Team::Index(); i < count; i += Team::kSize) {
      const int frame = Team::Load(frame_of + layer.first + Team::Load(needed + i));
      if (frame >= 0) frames[frame].used = now;
    }
    Team::Sync();
    if (Team::Index() == 0) *turn = now;

    int misses = 0;
    for (int first = 0; first < count; first += Team::kSize) {
      const int i = first + Team::Index();
      const int expert = i < count ? layer.first + Team::Load(needed + i) : kAbsent;
      bool waiting = i < count && Team::Load(frame_of + expert) == kAbsent;
      for (uint64_t next; (next = Team::Least(waiting ? i : kLast)) != kLast; ++misses) {
        const int frame = Victim<Team>(layer, now, turns_in_use);
        if (next == uint64_t(i)) {
          Give<Team>(frame, expert, now);
          fetch(misses, expert, frame);
          waiting = false;
        }
        Team::Sync();
      }
    }
    return misses;
  }

  int layers;
  int most_experts;  // in a layer
  int frame_count;
  Frame* frames;
  int* frame_of;  // by expert
  uint64_t* turn;

 private:
  static constexpr uint64_t kLast = UINT64_MAX;
  static constexpr int kFrameBits = 16;
  static constexpr uint64_t kAfterAnyTurn = uint64_t{1} << 47;

  template <class Team>
  GLYD_HOST_DEVICE int Victim(ExpertLayer layer, uint64_t now, int turns_in_use) const {
    uint64_t first_to_go = kLast;
    const auto consider = [&](int frame, bool own) {
      const int expert = Team::Load(&frames[frame].expert);
      const uint64_t used = Team::Load(&frames[frame].used);
      if (expert != kAbsent && used + turns_in_use > now) return;
      const uint64_t order = !own                ? kAfterAnyTurn + (frame_count - frame)
                             : layer.Has(expert) ? used
                                                 : 0;
      const uint64_t key = order << kFrameBits | frame;
      if (key < first_to_go) first_to_go = key;
    };
    for (int f = layer.index + Team::Index() * layers; f < frame_count; f += Team::kSize * layers) {
      consider(f, true);
    }
    first_to_go = Team::Least(first_to_go);
    if (first_to_go == kLast) {
      // Fewer than this many are in use, so one of them is free.
      const int first = frame_count - turns_in_use * most_experts;
      for (int f = first + Team::Index(); f < frame_count; f += Team::kSize) consider(f, false);
      first_to_go = Team::Least(first_to_go);
    }
    return static_cast<int>(first_to_go % (1 << kFrameBits));
  }

  template <class Team>
  GLYD_HOST_DEVICE void Give(int frame, int expert, uint64_t now) const {
    const int evicted = Team::Load(&frames[frame].expert);
    if (evicted != kAbsent) frame_of[evicted] = kAbsent;
    frames[frame] = {now, expert};
    frame_of[expert] = frame;
  }
};

}  // namespace glyd::cuda
