// The cost of loading a checkpoint from the page cache, in a process that has done nothing else.
#pragma once

#include <string>

#include "bench/engine/cases.h"

namespace glyd::bench {

// The flag, followed by a folder, that makes this program the fresh process.
inline constexpr char kLoadOnlyFlag[] = "--load-only";

// A process starts with its parent's peak memory, so this comes before any model is loaded.
void AddLoad(Bench& bench);

// The fresh process's side: loads the folder, and prints its figures for AddLoad.
void LoadOnly(const std::string& folder, const cli::Settings& settings);

}  // namespace glyd::bench
