// How one expert's two matrices lie in one block of bytes. It holds no address, so it may be copied
// anywhere that is a multiple of kExpertAlignment.
//
//   packed   tiles   tiles   bases   bases   patch starts   patch starts   patches
//   bf16     rows    rows
//
// Of each pair, the first is gate and up's and the second is down's. They share a list of patches.
#pragma once

#include "kernels/cuda/packing/matrix_view.h"

namespace glyd::cuda {

// Of a block's address and of its size.
inline constexpr size_t kExpertAlignment = 256;

// One of the two matrices. Offsets are in bytes from the block's start.
struct ExpertMatrix {
  GLYD_HOST_DEVICE MatrixView In(const uint8_t* block) const {
    return {layout,
            shape,
            reinterpret_cast<const Bf16*>(block + tiles),
            {block + tiles, reinterpret_cast<const int16_t*>(block + bases),
             reinterpret_cast<const uint32_t*>(block + patch_starts),
             reinterpret_cast<const Patch*>(block + patches)}};
  }

  Layout layout = Layout::kBf16;
  MatrixShape shape;
  size_t tiles = 0, bases = 0, patch_starts = 0, patches = 0;
};

// It is the same for all of a layer's experts, which differ only in their number of patches.
struct ExpertFormat {
  ExpertFormat(MatrixShape gate_up_shape, MatrixShape down_shape, Layout wanted) {
    const bool packs =
        WorthPacking(gate_up_shape, wanted, 0) && WorthPacking(down_shape, wanted, 0);
    gate_up = {packs ? wanted : Layout::kBf16, gate_up_shape};
    down = {layout(), down_shape};
    size_t used = 0;
    const auto place = [&](size_t ExpertMatrix::*part, auto bytes_of) {
      for (ExpertMatrix* matrix : {&gate_up, &down}) {
        matrix->*part = used;
        used += bytes_of(matrix->shape);
      }
    };
    place(&ExpertMatrix::tiles, [&](MatrixShape of) { return of.tiles() * TileBytes(layout()); });
    if (packs) {
      place(&ExpertMatrix::bases,
            [](MatrixShape of) { return of.padded_rows() * sizeof(int16_t); });
      // The first matrix's last patch start is also the second's first.
      place(&ExpertMatrix::patch_starts,
            [](MatrixShape of) { return (PatchStartCount(of) - 1) * sizeof(uint32_t); });
      used += sizeof(uint32_t);
    }
    gate_up.patches = down.patches = used;
  }

  Layout layout() const { return gate_up.layout; }
  // All that comes before the patches.
  size_t fixed_bytes() const { return down.patches; }
  size_t BlockBytes(size_t patches) const {
    return RoundUp(fixed_bytes() + patches * sizeof(Patch), kExpertAlignment);
  }

  ExpertMatrix gate_up, down;
};

}  // namespace glyd::cuda
