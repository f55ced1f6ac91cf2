#include "kernels/cuda/embed.h"
#include "kernels/cuda/epilogue.cuh"

namespace glyd::cuda {
namespace {

constexpr int kThreads = 256;

// Two neighbouring columns, the first of them even, as a pair of bf16.
__device__ uint32_t ReadPair(const MatrixView& table, int row, int column) {
  using namespace twelve_bit;
  const MatrixShape& shape = table.shape;
  if (table.layout == Layout::kBf16) {
    return *reinterpret_cast<const uint32_t*>(table.plain + size_t(row) * shape.padded_columns() +
                                              column);
  }
  const int strip = row / kTileRows;
  const int tile = column / kTileColumns;
  const int index = row % kTileRows * kTileColumns + PlaceOf(column % kTileColumns);
  const auto* words = reinterpret_cast<const uint32_t*>(
      table.packed.tiles + (size_t(strip) * shape.tiles_per_strip() + tile) * kTileBytes);
  const uint32_t low = words[index / 4];
  const uint32_t codes = words[(kCodesOffset + index % (8 * kTileColumns)) / 4];
  const uint32_t bases = table.packed.bases[row] * 0x01010101U;
  uint32_t high =
      row % kTileRows < 8 ? UpperRowHighBytes(codes, bases) : LowerRowHighBytes(codes, bases);

  int segment = 0;
  while (shape.SegmentStart(segment + 1) <= tile) ++segment;
  const uint32_t* starts = table.packed.patch_starts + strip * kSegments + segment;
  for (uint32_t i = starts[0]; i < starts[1]; ++i) {
    const Patch patch = table.packed.patches[i];
    if (PatchTile(patch) == tile && PatchIndex(patch) / 4 == index / 4) {
      high ^= uint32_t{PatchMiss(patch)} << PatchIndex(patch) % 4 * 8;
    }
  }
  return __byte_perm(low, high, index % 4 == 0 ? 0x5140 : 0x7362);
}

__global__ void __launch_bounds__(kThreads) EmbedRows(const __grid_constant__ EmbedArgs args) {
  TakeTurn();
  const int index = blockIdx.y;
  const Row row = args.rows[index];
  const int token = row.token == kLastSampled ? args.slots->last_sampled[row.slot] : row.token;

  const int column = (blockIdx.x * kThreads + threadIdx.x) * 4;
  if (column < RoundUp(args.table.shape.columns, kTileRows)) {
    const QuadFinisher finisher(args.epilogue, column);
    const uint32_t first = ReadPair(args.table, token, column);
    const uint32_t second = ReadPair(args.table, token, column + 2);
    const float4 values = {__uint_as_float(first << 16), __uint_as_float(first & 0xffff0000),
                           __uint_as_float(second << 16), __uint_as_float(second & 0xffff0000)};
    finisher.Finish(args.epilogue, index, values, 1, {});
  }
  if (blockIdx.x != 0 || row.slot == kNoSlot) return;

  for (int pair = threadIdx.x; pair < args.turns.stride; pair += kThreads) {
    float sine, cosine;
    sincosf(static_cast<float>(row.position) * args.rope_frequencies[pair], &sine, &cosine);
    args.turns[index][pair] = {cosine * args.rope_scale, sine * args.rope_scale};
  }
  if (threadIdx.x != 0) return;
  if (int32_t* history = args.slots->samplers[row.slot].history) history[row.position] = token;
  if (index == 0) args.slots->step_began = Nanoseconds();
}

}  // namespace

absl::Status EmbedTokens(Queue& queue, const EmbedArgs& args) {
  const dim3 grid(CeilDiv(args.table.shape.columns, 4 * kThreads), args.tokens);
  return queue.Launch(EmbedRows, {grid, kThreads}, args);
}

const void* AnyKernel() { return reinterpret_cast<const void*>(EmbedRows); }

}  // namespace glyd::cuda
