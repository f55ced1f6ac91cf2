// Operations on one token's vector.
#pragma once

#include "absl/types/span.h"

namespace glyd::cpu {

// The instruction set that the kernels use on this processor: "AVX2".
const char* InstructionSet();

// `out` may be `values`, and `weights` may be null.
void RmsNorm(absl::Span<const float> values, const float* weights, float epsilon, float* out);

// sum[i] += values[i] x factor
void AddScaled(absl::Span<float> sum, const float* values, float factor);

enum class GateKind { kSigmoid, kSilu, kGelu };

// values[i] *= that function of gates[i]. The two may be the same.
void MultiplyByGates(absl::Span<float> values, const float* gates, GateKind kind);

// RoPE: rotates dimensions i and i + size / 2. `angles` is size / 2 cosines, then the sines.
void Rotate(absl::Span<float> head, const float* angles);

bool AllFinite(absl::Span<const float> values);

// Copies the values, a NaN as minus infinity.
void CopyWithoutNans(absl::Span<const float> values, float* out);

// These two take values without NaNs.
float Maximum(absl::Span<const float> values);
// The sum of exp(value - most). A value that equals `most` gives 1, even an infinite one.
double SumOfExps(absl::Span<const float> values, float most);

}  // namespace glyd::cpu
