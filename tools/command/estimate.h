// Whether a model will fit, as `inspect`, `list` and `pull` ask it.
#pragma once

#include <string>

#include "tools/client/handles.h"

namespace glyd::cli {

Facts Estimate(const std::string& model, const Settings& settings);

// `flags`, in which a budget asks about a GPU of that size, even on a machine that has none.
Settings ChooseDevice(const std::string& model, const Settings& flags);

}  // namespace glyd::cli
