// Turns a strip's tiles, in any layout, into the planes of bytes that a product reads.
#pragma once

#include "kernels/cpu/matrix.h"

namespace glyd::cpu {

// One plane of each tile in a run.
struct Planes {
  const uint8_t* bytes;
  int stride;
};

struct Run {
  Planes low;
  Planes high;
  int tiles;
  Planes following;  // the strip's next tiles as they are stored, to be fetched meanwhile
};

class StripReader {
 public:
  StripReader(const Matrix& matrix, int strip);

  // The next tiles. `scratch` is aligned to 64 bytes, and has room for two planes of each.
  Run Read(int tiles, uint8_t* scratch);

 private:
  const Layout layout_;
  const uint8_t* next_;
  int tile_ = 0;
  const int16_t* bases_ = nullptr;
  absl::Span<const Patch> patches_;
};

}  // namespace glyd::cpu
