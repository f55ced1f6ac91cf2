#include "kernels/cpu/tile.h"

namespace glyd::cpu {

SpreadBases::SpreadBases(Layout layout, const int16_t* bases) {
  if (layout == Layout::kSmallest) {
    for (int row = 0; row < kTileRows; ++row) words[row] = AveragedBase(bases[row]) * 0x10001U;
    return;
  }
#pragma GCC unroll 16
  for (int word = 0; word < kTileRows; ++word) {
    const int row = RowAtByte(4 * word);
    words[word] = (bases[row] | bases[row + 1] << 16) * 0x101U;
  }
}

}  // namespace glyd::cpu
