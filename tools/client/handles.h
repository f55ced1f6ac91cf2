// glyd.hpp under the names of the project's programs, and what they add to it.
#pragma once

#include <vector>

#include "glyd.hpp"

namespace glyd::cli {

// A Failure with GLYD_ERROR_ARGUMENT means that the program was called wrongly.
using cpp::Check, cpp::Failure;

using cpp::Cancel, cpp::Facts, cpp::Model, cpp::Options, cpp::Sequence, cpp::Stream;
using cpp::Fill, cpp::Freer, cpp::Make, cpp::Tokens;
using cpp::FloatFact, cpp::IntFact, cpp::NextPiece, cpp::PieceText, cpp::TextFact;
using cpp::MakeOptions, cpp::Setting, cpp::Settings;

// The GPUs' facts, and then the CPU's.
std::vector<Facts> ListDevices();

// `base`, with `changes` laid over it.
Settings With(const Settings& base, Settings changes);

}  // namespace glyd::cli
