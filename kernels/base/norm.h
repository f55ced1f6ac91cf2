// The arithmetic of an RMS norm that every back end shares.
#pragma once

#include <cmath>

#include "kernels/base/bf16.h"

namespace glyd {

// What the norm takes the root of. Squares that have overflowed give a NaN, which shows in the
// logits. Infinity would scale every value to 0, and the logits would look sound.
GLYD_HOST_DEVICE inline float MeanSquare(float squares, float count, float epsilon) {
  return squares < INFINITY ? squares / count + epsilon : NAN;
}

}  // namespace glyd
