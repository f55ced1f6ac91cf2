#include "core/files/safetensors.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "core/files/float16.h"
#include "core/files/json_field.h"

namespace glyd {
namespace {

static_assert(std::endian::native == std::endian::little, "values are read as they are stored");

constexpr int64_t kLengthBytes = 8;
constexpr size_t kMaxDimensions = 8;

// 0 for the dtypes that are never read.
int BytesPerValue(const std::string& dtype) {
  return dtype == "BF16" || dtype == "F16" ? 2 : dtype == "F32" ? 4 : 0;
}

absl::Status Damaged(const Shard& file, const std::string& problem) {
  return errors::Damaged(file.path().string(), ": ", problem);
}

absl::Status Truncated(const Shard& file, int64_t needed) {
  return Damaged(file, absl::StrCat("truncated: it has ", file.size(), " bytes and needs ", needed,
                                    "; download it again"));
}

// Any other kind of file starts with what reads as an absurd length.
absl::Status ExplainLength(const Shard& file, uint64_t length) {
  const std::string_view start(reinterpret_cast<const char*>(&length), sizeof length);
  if (start.starts_with("GGUF") || start.starts_with("PK\3\4")) {
    return errors::Unsupported(file.path().string(), ": a ",
                               start[0] == 'G' ? "GGUF" : "PyTorch .bin",
                               " file under another name; ", kGetTheOriginal);
  }
  if (start == "version ") {
    constexpr int64_t kMaxLfsPointerBytes = 1024;
    const absl::Status as_text = ReadTextFile(file.path(), kMaxLfsPointerBytes).status();
    if (as_text.code() == errors::kDamaged) return as_text;
  }
  if (length == 0 || length > static_cast<uint64_t>(file.size())) {
    return Damaged(file, "not a safetensors file; download it again");
  }
  return errors::PastLimit(file.path().string(), ": a header of ", length,
                           " bytes is over the limit of ", kMaxCheckpointJsonBytes);
}

absl::StatusOr<std::string> ReadHeaderText(const Shard& file) {
  if (file.size() < kLengthBytes) return Truncated(file, kLengthBytes);
  uint64_t length = 0;
  GLYD_RETURN_IF_ERROR(file.Read(0, kLengthBytes, &length));
  if (length == 0 || length > kMaxCheckpointJsonBytes) return ExplainLength(file, length);
  const auto bytes = static_cast<int64_t>(length);
  if (kLengthBytes + bytes > file.size()) return Truncated(file, kLengthBytes + bytes);
  std::string text(length, '\0');
  GLYD_RETURN_IF_ERROR(file.Read(kLengthBytes, bytes, text.data()));
  return text;
}

StoredTensor ReadEntry(const std::string& name, const JsonField& entry, int64_t data_start) {
  StoredTensor tensor{name, entry["dtype"].Required().String()};
  // A double cannot overflow here, and is exact up to any size that the offsets can state.
  double values = 1;
  for (const JsonField& dimension : entry["shape"].Required().Items(kMaxDimensions)) {
    tensor.shape.push_back(dimension.Required().Integer(0, 0));
    values *= static_cast<double>(tensor.shape.back());
  }
  const std::vector<JsonField> offsets = entry["data_offsets"].Items(kMaxDimensions);
  if (offsets.size() != 2) {
    entry["data_offsets"].Fail(errors::kDamaged, "must be a start and an end");
    return tensor;
  }
  const int64_t start = offsets[0].Required().Integer(0, 0);
  tensor.offset = data_start + start;
  tensor.bytes = offsets[1].Required().Integer(0, start) - start;
  const double needed = values * BytesPerValue(tensor.dtype);
  if (IsReadableAsBf16(tensor) && needed != static_cast<double>(tensor.bytes)) {
    entry.Fail(errors::kDamaged,
               absl::StrCat("has ", tensor.bytes, " bytes, which does not match its shape"));
  }
  return tensor;
}

float Widen(float value) { return value; }

float Widen(uint16_t half) { return std::bit_cast<float>(WidenFloat16(half)); }

template <class Stored>
absl::Status Narrow(const Shard& file, const StoredTensor& tensor, int64_t first,
                    absl::Span<Bf16> out, bool round) {
  constexpr size_t kChunk = 1 << 16;
  constexpr int64_t kBytes = sizeof(Stored);
  std::vector<Stored> chunk;
  for (; !out.empty(); first += std::ssize(chunk), out.remove_prefix(chunk.size())) {
    chunk.resize(std::min(kChunk, out.size()));
    GLYD_RETURN_IF_ERROR(
        file.Read(tensor.offset + first * kBytes, std::ssize(chunk) * kBytes, chunk.data()));
    for (size_t i = 0; i < chunk.size(); ++i) {
      const float value = Widen(chunk[i]);
      const auto bits = std::bit_cast<uint32_t>(value);
      const bool exact = (bits & 0xffff) == 0;
      if (!exact && !round) {
        return errors::Unsupported(file.path().string(), ": ", tensor.name, " is ",
                                   kBytes == 2 ? "float16" : "float32", ", and its value ", value,
                                   " is not exactly a bf16; to accept rounded weights, pass ",
                                   "--round-to-bf16 or set the option round_to_bf16");
      }
      out[i] = exact ? static_cast<Bf16>(bits >> 16) : ToBf16(value);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<StoredTensor>> ReadSafetensorsHeader(const Shard& file) {
  GLYD_ASSIGN_OR_RETURN(const std::string text, ReadHeaderText(file));
  GLYD_ASSIGN_OR_RETURN(const JsonField header, JsonField::Parse(text, file.path()));
  const int64_t data_start = kLengthBytes + std::ssize(text);
  std::vector<StoredTensor> tensors;
  header.ForEachMember([&](const std::string& name, const JsonField& entry) {
    if (name != "__metadata__") tensors.push_back(ReadEntry(name, entry, data_start));
  });
  GLYD_RETURN_IF_ERROR(header.status());

  std::sort(tensors.begin(), tensors.end(), [](const StoredTensor& a, const StoredTensor& b) {
    return std::tie(a.offset, a.bytes, a.name) < std::tie(b.offset, b.bytes, b.name);
  });
  int64_t end = data_start;
  for (const StoredTensor& tensor : tensors) {
    if (tensor.offset != end) {
      return Damaged(file, Printable(tensor.name) + (tensor.offset < end
                                                         ? " overlaps the tensor before it"
                                                         : " follows bytes that no tensor owns"));
    }
    end += tensor.bytes;
  }
  if (end > file.size()) return Truncated(file, end);
  if (end < file.size()) {
    return Damaged(
        file, absl::StrCat(file.size() - end, " bytes follow the last tensor; download it again"));
  }
  return tensors;
}

bool IsReadableAsBf16(const StoredTensor& tensor) { return BytesPerValue(tensor.dtype) != 0; }

absl::Status ReadAsBf16(const Shard& file, const StoredTensor& tensor, int64_t first,
                        absl::Span<Bf16> out, bool round) {
  if (tensor.dtype == "F32") return Narrow<float>(file, tensor, first, out, round);
  if (tensor.dtype == "F16") return Narrow<uint16_t>(file, tensor, first, out, round);
  constexpr int64_t kBytes = sizeof(Bf16);
  return file.Read(tensor.offset + first * kBytes, std::ssize(out) * kBytes, out.data());
}

absl::Status ReadAsFloats(const Shard& file, const StoredTensor& tensor, absl::Span<float> out) {
  if (tensor.dtype == "F32") return file.Read(tensor.offset, tensor.bytes, out.data());
  std::vector<uint16_t> halves(out.size());
  GLYD_RETURN_IF_ERROR(file.Read(tensor.offset, tensor.bytes, halves.data()));
  const bool bf16 = tensor.dtype == "BF16";
  std::ranges::transform(halves, out.begin(),
                         [&](uint16_t half) { return bf16 ? ToFloat(half) : Widen(half); });
  return absl::OkStatus();
}

}  // namespace glyd
