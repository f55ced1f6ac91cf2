// Tells one model from another, whatever its layout, its device and the files that it came in.
#pragma once

#include <cstdint>

#include "graphs/model_spec.h"
#include "graphs/weight_source.h"
#include "kernels/support/status.h"

namespace glyd {

// A hash of the architecture and of samples from every tensor. Saved sequences hold it, so it never
// changes; docs/saved-sequences.md defines it.
absl::StatusOr<uint64_t> Fingerprint(const ModelSpec& spec, const WeightSource& source);

}  // namespace glyd
