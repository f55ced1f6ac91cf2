#include "core/packing/part_writer.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

namespace glyd::packed {
namespace {

constexpr int64_t kLaneValues = 1 << 19;

// More would only wait for the disk.
constexpr int kMaxLanes = 32;

std::string TensorOf(const Origin& origin, const Part& part) {
  return origin.file->path().string() + ": " + part.name.substr(0, part.name.rfind('#'));
}

}  // namespace

PartWriter::PartWriter(Job& job) : job_(job), lanes_(std::min(job.pool().threads(), kMaxLanes)) {}

absl::Status PartWriter::Lane::Encode(const Origin& origin, const Part& part, int64_t first,
                                      int64_t end) {
  const int64_t stride = part.block_values * BytesPerValue(part.type);
  std::vector<uint8_t> bytes;
  std::vector<Bf16> values;
  std::vector<uint8_t> block;
  std::vector<uint8_t> restored;
  stored.clear();
  entries.clear();
  if (origin.weight) patterns.resize(1 << 16);
  for (int64_t number = first; number < end; ++number) {
    const size_t size = std::min(stride, part.source_bytes() - number * stride);
    // bf16 is read straight into its values, which spares a copy.
    const bool bf16 = part.type == ValueType::kBf16;
    bf16 ? values.resize(size / sizeof(Bf16)) : bytes.resize(size);
    const absl::Span<uint8_t> source(
        bf16 ? reinterpret_cast<uint8_t*>(values.data()) : bytes.data(), size);
    GLYD_RETURN_IF_ERROR(
        origin.file->Read(origin.offset + number * stride, std::ssize(source), source.data()));
    if (bf16 || NarrowExactly(part.type, source, values)) {
      EncodeValues(values, block);
    } else if (!origin.weight) {
      EncodeVerbatim(source, block);
    } else {
      return errors::Unsupported(
          TensorOf(origin, part), " is ", part.type == ValueType::kFloat16 ? "float16" : "float32",
          ", with values that are not exactly a bf16; packing is lossless, so a checkpoint that "
          "would need rounding is not packed");
    }
    if (origin.weight) {
      int64_t* const counts = patterns.data();
      for (const Bf16 value : values) ++counts[value];
    }
    // The source may be deleted on the strength of this.
    restored.resize(source.size());
    if (!DecodeBlock(part.type, block, absl::MakeSpan(restored)) ||
        std::memcmp(restored.data(), source.data(), size) != 0) {
      return errors::Bug(TensorOf(origin, part), " does not unpack to what was packed");
    }
    entries.push_back({static_cast<uint32_t>(block.size()), Checksum(block.data(), block.size())});
    stored.insert(stored.end(), block.begin(), block.end());
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> PartWriter::Write(const Origin& origin, Part& part, const OutputFile& out,
                                          int64_t offset) {
  const int64_t round_blocks = CeilDiv(kLaneValues, part.block_values) * std::ssize(lanes_);
  const int64_t stride = part.block_values * BytesPerValue(part.type);
  std::vector<BlockEntry> entries;
  for (int64_t first = 0; first < part.blocks(); first += round_blocks) {
    const int64_t blocks = std::min(round_blocks, part.blocks() - first);
    const int lanes = static_cast<int>(std::min(blocks, std::ssize(lanes_)));
    GLYD_RETURN_IF_ERROR(job_.pool().TryRun(lanes, [&](int lane) {
      return lanes_[lane].Encode(origin, part, first + blocks * lane / lanes,
                                 first + blocks * (lane + 1) / lanes);
    }));
    for (const Lane& lane : absl::MakeSpan(lanes_).first(lanes)) {
      GLYD_RETURN_IF_ERROR(out.Write(offset, std::ssize(lane.stored), lane.stored.data()));
      offset += std::ssize(lane.stored);
      entries.insert(entries.end(), lane.entries.begin(), lane.entries.end());
    }
    GLYD_RETURN_IF_ERROR(
        job_.Advance(std::min(blocks * stride, part.source_bytes() - first * stride)));
  }
  if (origin.weight) TallyEntropy(part.values);
  const int64_t table_bytes = std::ssize(entries) * int64_t{sizeof(BlockEntry)};
  part.checksum = Checksum(entries.data(), table_bytes);
  GLYD_RETURN_IF_ERROR(out.Write(offset, table_bytes, entries.data()));
  return offset + table_bytes;
}

void PartWriter::TallyEntropy(int64_t values) {
  std::vector<int64_t>& patterns = lanes_[0].patterns;
  for (Lane& lane : absl::MakeSpan(lanes_).subspan(1)) {
    std::ranges::transform(lane.patterns, patterns, patterns.begin(), std::plus());
    lane.patterns.clear();
  }
  for (const int64_t count : patterns) {
    if (count != 0) entropy_bits_ += count * std::log2(static_cast<double>(values) / count);
  }
  patterns.clear();
  weights_ += values;
}

}  // namespace glyd::packed
