// A safetensors file: 8 bytes that give the header's length, the JSON header, the tensors' bytes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "core/files/shard.h"
#include "kernels/base/bf16.h"

namespace glyd {

// The advice for weights in any other form.
inline constexpr char kGetTheOriginal[] =
    "get the model's original bf16 safetensors checkpoint instead";

struct StoredTensor {
  std::string name;
  std::string dtype;
  std::vector<int64_t> shape;
  int64_t offset = 0;  // in the file
  int64_t bytes = 0;
};

// The tensors in the order stored, having checked that they fill the rest of the file exactly.
absl::StatusOr<std::vector<StoredTensor>> ReadSafetensorsHeader(const Shard& file);

// Whether ReadAsBf16 takes the tensor's dtype: BF16, F16 or F32.
bool IsReadableAsBf16(const StoredTensor& tensor);

// Values `first` on, which the tensor must have. Unless `round`, each must be exactly a bf16.
absl::Status ReadAsBf16(const Shard& file, const StoredTensor& tensor, int64_t first,
                        absl::Span<Bf16> out, bool round);

// All the values of such a tensor, exactly.
absl::Status ReadAsFloats(const Shard& file, const StoredTensor& tensor, absl::Span<float> out);

}  // namespace glyd
