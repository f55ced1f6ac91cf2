#include "kernels/cpu/extensions.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <hwy/targets.h>
#include <immintrin.h>

#include <bit>
#include <cstring>

#define GLYD_WITH_BF16 __attribute__((target("avx512f,avx512bw,avx512bf16")))
#define GLYD_WITH_VBMI2 __attribute__((target("avx512f,avx512bw,avx512vbmi2,popcnt")))
#define GLYD_UNROLL _Pragma("GCC unroll 32")

namespace glyd::cpu {
namespace {

GLYD_WITH_BF16 void RoundInput(const float* values, std::byte* out) {
  for (int half = 0; half < 2; ++half, values += kTileColumns / 2, out += sizeof(__m512bh)) {
    const __m512bh rounded =
        _mm512_cvtne2ps_pbh(_mm512_loadu_ps(values + 16), _mm512_loadu_ps(values));
    std::memcpy(out, &rounded, sizeof rounded);
  }
}

template <int kTokens = kGroupTokens>
GLYD_WITH_BF16 void AccumulateBf16(const Panel& panel, int tokens) {
  if constexpr (kTokens > 1) {
    if (tokens < kTokens) return AccumulateBf16<kTokens - 1>(panel, tokens);
  }
  uintptr_t fetch = panel.fetch;
  for (size_t stack = 0; stack < size_t(panel.stacks); ++stack) {
    __m512 held[kTokens * kPanelStrips];
    GLYD_UNROLL
    for (__m512& sum : held) sum = _mm512_setzero_ps();
    const std::byte* input = panel.input + stack * panel.input_stride;
    const Bf16* line = panel.weights + stack * kStackWeights;
    for (int left = kTileLines; left > 0; --left, line += kLineWeights, input += 2 * sizeof(Bf16)) {
      __m512bh weights[kPanelStrips];
      GLYD_UNROLL
      for (int strip = 0; strip < kPanelStrips; ++strip, fetch += panel.fetch_step) {
        Fetch(fetch);
        weights[strip] = (__m512bh)_mm512_load_si512(line + strip * kTileWeights);
      }
      GLYD_UNROLL
      for (int i = 0; i < kTokens * kPanelStrips; ++i) {
        int pair;
        std::memcpy(&pair, input + i / kPanelStrips * kTileColumns * sizeof(Bf16), sizeof pair);
        held[i] =
            _mm512_dpbf16_ps(held[i], weights[i % kPanelStrips], (__m512bh)_mm512_set1_epi32(pair));
      }
    }
    float* sums = panel.sums;
    GLYD_UNROLL
    for (int i = 0; i < kTokens * kPanelStrips; ++i, sums += kTileRows) {
      _mm512_store_ps(sums, _mm512_add_ps(_mm512_load_ps(sums), held[i]));
    }
  }
}

GLYD_WITH_VBMI2 inline __m512i Restore(__m512i stored, __m512i bases) {
  return _mm512_xor_si512(_mm512_avg_epu16(stored, bases), _mm512_slli_epi16(stored, 15));
}

GLYD_WITH_VBMI2 void DecodeSmallest(const uint8_t* tile, const uint8_t* escapes,
                                    const SpreadBases& spread, Bf16* out) {
  const __m512i bases = _mm512_load_si512(spread.words);
  const __m512i escape = _mm512_set1_epi8(smallest::kEscapeMark);
  const __m512i first_marked = _mm512_set1_epi8(smallest::kFirstMarked);
  GLYD_UNROLL
  for (int group = 0; group < kTileGroups; ++group, out += 2 * kLineWeights) {
    const __m512i four =
        _mm512_loadu_si512(tile + smallest::kMarksOffset + group / kMarksInByte * kGroupBytes);
    const __m512i marks =
        _mm512_and_si512(_mm512_srli_epi16(four, 2 * (group % kMarksInByte)), escape);
    const __mmask64 escaped = _mm512_cmpeq_epi8_mask(marks, escape);
    const __m512i exponents = _mm512_mask_expand_epi8(_mm512_add_epi8(marks, first_marked), escaped,
                                                      _mm512_loadu_si512(escapes));
    escapes += std::popcount(escaped);
    const __m512i mantissas = _mm512_loadu_si512(tile + group * kGroupBytes);
    _mm512_store_si512(out, Restore(_mm512_unpacklo_epi8(mantissas, exponents), bases));
    _mm512_store_si512(out + kLineWeights,
                       Restore(_mm512_unpackhi_epi8(mantissas, exponents), bases));
  }
}

bool HasBf16() {
  unsigned a = 0, b, c, d;
  __get_cpuid_count(7, 1, &a, &b, &c, &d);
  return (a & bit_AVX512BF16) != 0;
}

}  // namespace

Extensions FindExtensions() {
  // This target of Highway's includes VBMI2, and that the system saves the registers.
  if ((hwy::SupportedTargets() & HWY_AVX3_DL) == 0) return {};
  if (!HasBf16()) return {.decode_smallest = DecodeSmallest};
  return {RoundInput, AccumulateBf16, DecodeSmallest};
}

}  // namespace glyd::cpu

#else

glyd::cpu::Extensions glyd::cpu::FindExtensions() { return {}; }

#endif
