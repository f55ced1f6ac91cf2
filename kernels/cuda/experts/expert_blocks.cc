#include "kernels/cuda/experts/expert_blocks.h"

#include <algorithm>
#include <utility>

#include "kernels/cuda/packing/matrix.h"

namespace glyd::cuda {
namespace {

size_t Values(MatrixShape shape) { return size_t(shape.rows) * shape.columns; }

ExpertFormat AsPlain(const ExpertFormat& format) {
  return {format.gate_up.shape, format.down.shape, Layout::kBf16};
}

Bf16* RowsIn(uint8_t* block, const ExpertMatrix& matrix) {
  return reinterpret_cast<Bf16*>(block + matrix.tiles);
}

}  // namespace

size_t StagedValues(const ExpertFormat& format) {
  return Values(format.gate_up.shape) + Values(format.down.shape);
}

absl::Status ExpertBlocks::Append(Device& device, const Bf16* staged, int count) {
  return format_.layout() == Layout::kBf16 ? AppendPlain(device, staged, count)
                                           : AppendPacked(device, staged, count);
}

absl::Status ExpertBlocks::Finish(Device& device) {
  size_t bytes = 0;
  for (const auto& block : blocks_) bytes += block.size();
  if (bytes > blocks_.size() * AsPlain(format_).BlockBytes(0)) {
    GLYD_RETURN_IF_ERROR(TurnPlain(device));
  }
  std::vector<const uint8_t*> addresses(blocks_.size());
  std::ranges::transform(blocks_, addresses.begin(), &absl::Span<const uint8_t>::data);
  return device.AllocateCopy<const uint8_t*>(table_, addresses);
}

void ExpertBlocks::FreeBlocks() {
  memory_.clear();
  blocks_.clear();
  table_.reset();
}

absl::Status ExpertBlocks::AppendPlain(Device& device, const Bf16* staged, int count) {
  GLYD_ASSIGN_OR_RETURN(const auto blocks, AddBlocks(device, std::vector<uint32_t>(count)));
  GLYD_RETURN_IF_ERROR(device.Zero(blocks[0], count * format_.BlockBytes(0)));
  for (uint8_t* block : blocks) {
    for (const ExpertMatrix& matrix : {format_.gate_up, format_.down}) {
      const MatrixShape& shape = matrix.shape;
      GLYD_RETURN_IF_ERROR(device.CopyRows(RowsIn(block, matrix), shape.padded_columns(), staged,
                                           shape.columns, shape.columns, shape.rows));
      staged += Values(shape);
    }
  }
  return absl::OkStatus();
}

// A block's size is known only once its tiles are written, so they are written to scratch.
absl::Status ExpertBlocks::AppendPacked(Device& device, const Bf16* staged, int count) {
  const size_t stride = format_.BlockBytes(0);
  DeviceArray<uint8_t> scratch;
  GLYD_RETURN_IF_ERROR(device.AllocateZeros(scratch, count * stride));
  const auto args_for = [&](const ExpertMatrix& matrix, const Bf16* rows) {
    uint8_t* const block = scratch.get();
    return PackArgs{.layout = matrix.layout,
                    .rows = rows,
                    .shape = matrix.shape,
                    .tiles = block + matrix.tiles,
                    .bases = reinterpret_cast<int16_t*>(block + matrix.bases),
                    .patch_starts = reinterpret_cast<uint32_t*>(block + matrix.patch_starts),
                    .batch = {count, StagedValues(format_), stride}};
  };
  PackArgs both[] = {args_for(format_.gate_up, staged),
                     args_for(format_.down, staged + Values(format_.gate_up.shape))};
  for (const PackArgs& args : both) GLYD_RETURN_IF_ERROR(PackTiles(device, args));
  GLYD_ASSIGN_OR_RETURN(const std::vector<uint32_t> counts, ReadPatchCounts(device, both[1]));

  const size_t most = std::ranges::max(counts);
  DeviceArray<Patch> patches;
  GLYD_RETURN_IF_ERROR(device.Allocate(patches, count * most));
  for (PackArgs& args : both) {
    args.patches = patches.get();
    args.batch.patches_apart = most;
    if (most > 0) GLYD_RETURN_IF_ERROR(PackPatches(device, args));
  }

  GLYD_ASSIGN_OR_RETURN(const auto blocks, AddBlocks(device, counts));
  const size_t fixed = format_.fixed_bytes();
  for (int i = 0; i < count; ++i) {
    GLYD_RETURN_IF_ERROR(device.Copy(blocks[i], scratch.get() + i * stride, fixed));
    GLYD_RETURN_IF_ERROR(device.Copy(reinterpret_cast<Patch*>(blocks[i] + fixed),
                                     patches.get() + i * most, counts[i]));
    patches_ += counts[i];
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<uint8_t*>> ExpertBlocks::AddBlocks(Device& device,
                                                              absl::Span<const uint32_t> patches) {
  size_t bytes = 0;
  for (const uint32_t count : patches) bytes += format_.BlockBytes(count);
  GLYD_RETURN_IF_ERROR(device.Allocate(memory_.emplace_back(), bytes));
  std::vector<uint8_t*> added;
  uint8_t* next = memory_.back().get();
  for (const uint32_t count : patches) {
    added.push_back(next);
    next += blocks_.emplace_back(next, format_.BlockBytes(count)).size();
  }
  return added;
}

absl::Status ExpertBlocks::TurnPlain(Device& device) {
  ExpertBlocks plain(AsPlain(format_));
  GLYD_ASSIGN_OR_RETURN(const auto blocks,
                        plain.AddBlocks(device, std::vector<uint32_t>(blocks_.size())));
  Queue queue(device);
  for (size_t i = 0; i < blocks.size(); ++i) {
    for (const auto matrix : {&ExpertFormat::gate_up, &ExpertFormat::down}) {
      const MatrixView packed = (format_.*matrix).In(blocks_[i].data());
      GLYD_RETURN_IF_ERROR(Unpack(queue, packed, 0, packed.shape.strips(),
                                  RowsIn(blocks[i], plain.format_.*matrix)));
    }
  }
  *this = std::move(plain);
  return absl::OkStatus();
}

}  // namespace glyd::cuda
