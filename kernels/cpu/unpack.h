// Turns a panel's tiles, in any layout, into bf16 ones.
#pragma once

#include "kernels/cpu/matrix.h"

namespace glyd::cpu {

class PanelReader {
 public:
  PanelReader(const Matrix& matrix, int panel);

  // The next stacks, each of kPanelStrips tiles; those past the matrix's last strip are zeros.
  // `scratch` has room for them, and is aligned to 64 bytes.
  const Bf16* Read(int stacks, Bf16* scratch);

  // Where the next stack is stored.
  const uint8_t* next() const { return next_; }

 private:
  void ReadTwelveBit(Bf16* out);
  void ReadSmallest(Bf16* out);

  // Gives each patch of the next stack to apply(strip, patch), once.
  void TakePatches(auto apply);

  SpreadBases bases_[kPanelStrips];
  absl::Span<const Patch> patches_[kPanelStrips];
  const Matrix& matrix_;
  const int strips_;
  const uint8_t* next_;
  int stack_ = 0;
};

}  // namespace glyd::cpu
