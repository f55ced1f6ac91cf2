// What the benchmark is asked to measure.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "bench/synthetic/synthetic_weights.h"
#include "tools/client/handles.h"

namespace glyd::bench {

using CaseNames = std::set<std::string>;

struct Plan {
  std::string model;
  bool synthetic = false;
  SyntheticOptions weights;
  cli::Settings load;
  bool json = false;

  CaseNames cases;
  bool baselines = true;
  double seconds = 0.5;  // for each figure, once it has its fewest samples

  // The cases' sizes, in tokens or sequences.
  int step_context = 128;
  std::vector<int> contexts = {8192, 32768};
  std::vector<int> sequences = {8, 32, 64};
  std::vector<int> prompts = {128, 2048};
  int history = 4000;
  int turn = 30;
  int cancelled_prompt = 16384;
  int sharers = 8;  // prompts that start with the same `history`, and end in a `turn` of their own
  int burst = 32;   // prompts that start together
  int burst_prompt = 64;
  std::vector<int> drafting = {1, 8, 32};
  int reply = 256;

  std::string scratch;                 // where the synthetic checkpoint goes
  std::string reference;               // a folder of logits that a suite's contenders share
  std::vector<std::string> arguments;  // the command line, for a fresh process
};

}  // namespace glyd::bench
