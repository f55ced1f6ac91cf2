// The cards that the fake driver plays, and a run that reaches every kernel on one.
#pragma once

#include "tests/dispatch/fake_driver/fake_driver.h"

namespace glyd {

// Shared memory is as NVIDIA's tuning guides give it. All of 8.x is assembled from compute_80, and
// a card that has no code of its own compiles that PTX.
inline const Card kAmpere{"NVIDIA A100-SXM4-80GB", 80, 80, 108, 163 << 10};
inline const Card kHopper{"NVIDIA H100 80GB HBM3", 90, 90, 132, 227 << 10};
inline const Card kCards[] = {kAmpere,
                              {"NVIDIA A10", 86, 80, 72, 99 << 10},
                              {"NVIDIA GeForce RTX 4080 SUPER", 89, 80, 80, 99 << 10},
                              kHopper,
                              {"NVIDIA B200", 100, 80, 148, 227 << 10},
                              {"NVIDIA RTX PRO 6000 Blackwell", 120, 120, 188, 99 << 10}};

// Loading, prompts and decode steps, for several shapes in each layout.
std::vector<Launch> LaunchesOn(const Card& card, int max_capability = 0);

}  // namespace glyd
