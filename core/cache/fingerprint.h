// Tells one model from another, whatever its layout, its device and the files that it came in.
// Saved sequences hold these hashes, so they never change; docs/saved-sequences.md defines them.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/tokenizer/tokenizer.h"
#include "graphs/model_spec.h"
#include "graphs/weight_source.h"
#include "kernels/base/status.h"

namespace glyd {

struct Fingerprints {
  uint64_t whole = 0;    // of the architecture and every weight
  uint64_t sampled = 0;  // format 1's, of the architecture and a few weights of each tensor
};

// Hashes weights on their way to an executor, so that they are read only once. They come in whole
// rows, in any order and from any thread.
class FingerprintedSource : public WeightSource {
 public:
  FingerprintedSource(const ModelSpec& spec, const WeightSource& source);

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override;
  absl::Status ReadFloats(const TensorInfo& tensor, absl::Span<float> out) const override;

  // Once every row has been read. The architecture that counts is that of `identity`, which has the
  // same tensors.
  absl::StatusOr<Fingerprints> Finish(const ModelSpec& identity) const;

 private:
  const ModelSpec& spec_;
  const WeightSource& source_;
  std::map<std::string, int64_t> first_rows_;  // rows are numbered through all tensors
  mutable std::vector<uint8_t> hashed_;        // by row: a matrix that packs badly is read again
  mutable std::atomic<uint64_t> sum_ = 0;
};

uint64_t VocabularyFingerprint(const Tokenizer& tokenizer);

// Of what can differ from machine to machine, which the model's fingerprints therefore leave out:
// the settings to their last bit, and a description of the code that computes with them.
uint64_t ArithmeticFingerprint(const ModelSpec& spec, std::string_view description);

}  // namespace glyd
