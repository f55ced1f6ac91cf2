#include "kernels/cpu/attention.h"

#include <algorithm>
#include <limits>

#include "absl/types/span.h"
#include "kernels/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/attention.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace glyd::cpu::HWY_NAMESPACE {
namespace {

constexpr float kLowest = -std::numeric_limits<float>::infinity();

// For each head, sums[column] += weights[row] x rows[row][column], in the order of the rows. It
// gives scores from queries and keys, and the output from probabilities and values.
struct Mix {
  const Bf16* rows;
  int count;
  int columns;
  const float* weights;
  int weights_stride;
  float* sums;  // [heads][columns]
};

// Takes kVectors vectors of columns at a time from `column` on, and says where it stopped.
template <int kHeads, int kVectors, class Tag>
HWY_INLINE int MixColumns(Tag floats, const Mix& mix, int column) {
  constexpr int kWidth = hn::MaxLanes(Tag());
  const hn::Rebind<hwy::bfloat16_t, Tag> halves;
  for (; column + kVectors * kWidth <= mix.columns; column += kVectors * kWidth) {
    float* sums = mix.sums + column;
    hn::Vec<Tag> held[kHeads * kVectors];
    GLYD_UNROLL
    for (int i = 0; i < kHeads * kVectors; ++i) {
      held[i] = hn::LoadU(floats, sums + i / kVectors * mix.columns + i % kVectors * kWidth);
    }
    const auto* values = reinterpret_cast<const hwy::bfloat16_t*>(mix.rows + column);
    for (int row = 0; row < mix.count; ++row, values += mix.columns) {
      GLYD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        const auto value = hn::PromoteTo(floats, hn::LoadU(halves, values + vector * kWidth));
        GLYD_UNROLL
        for (int head = 0; head < kHeads; ++head) {
          const auto weight = hn::Set(floats, mix.weights[head * mix.weights_stride + row]);
          held[head * kVectors + vector] =
              hn::MulAdd(weight, value, held[head * kVectors + vector]);
        }
      }
    }
    GLYD_UNROLL
    for (int i = 0; i < kHeads * kVectors; ++i) {
      hn::StoreU(held[i], floats, sums + i / kVectors * mix.columns + i % kVectors * kWidth);
    }
  }
  return column;
}

template <int kHeads = kMaxAttentionHeads>
void MixRows(const Mix& mix, int heads) {
  if constexpr (kHeads > 1) {
    if (heads < kHeads) return MixRows<kHeads - 1>(mix, heads);
  }
  int column = MixColumns<kHeads, kRegisters / 2 / kMaxAttentionHeads>(Floats(), mix, 0);
  column = MixColumns<kHeads, 1>(Floats(), mix, column);
  MixColumns<kHeads, 1>(hn::CappedTag<float, 1>(), mix, column);
}

HWY_INLINE void Scale(absl::Span<float> values, float factor) {
  const Floats floats;
  for (; values.size() >= kLanes; values.remove_prefix(kLanes)) {
    const auto scaled = hn::Mul(hn::LoadU(floats, values.data()), hn::Set(floats, factor));
    hn::StoreU(scaled, floats, values.data());
  }
  for (float& value : values) value *= factor;
}

// A softmax that takes its scores a page at a time.
class RunningSoftmax {
 public:
  // Turns scores into weights, and rescales `output` where they raise the maximum.
  void Weigh(float* scores, float multiplier, int first, int end, absl::Span<float> output) {
    const Floats floats;
    Scale({scores, kPagePositions}, multiplier);
    std::fill(scores, scores + first, kLowest);
    std::fill(scores + end, scores + kPagePositions, kLowest);
    auto tops = hn::Set(floats, most_);
    for (int i = 0; i < kPagePositions; i += kLanes) {
      tops = hn::Max(tops, hn::Load(floats, scores + i));
    }
    if (const float most = hn::GetLane(hn::MaxOfLanes(floats, tops)); most > most_) {
      const float shrink = hn::GetLane(ExpBelow(hn::Set(floats, most_), most));
      Scale(output, shrink);
      total_ *= shrink;
      most_ = most;
    }
    auto totals = hn::Zero(floats);
    for (int i = 0; i < kPagePositions; i += kLanes) {
      const auto weights = ExpBelow(hn::Load(floats, scores + i), most_);
      hn::Store(weights, floats, scores + i);
      totals = hn::Add(totals, weights);
    }
    total_ += SumOf(totals);
  }

  float total() const { return total_; }

 private:
  float most_ = kLowest;
  float total_ = 0;
};

}  // namespace

void AttendToPages(const AttentionArgs& args) {
  const int size = args.head.size;
  const auto output = [&](int head) { return absl::MakeSpan(args.output + head * size, size); };
  RunningSoftmax softmax[kMaxAttentionHeads];
  std::fill_n(args.output, args.heads * size, 0.0f);
  for (int index = args.first / kPagePositions; index * kPagePositions < args.end; ++index) {
    const Bf16* page = args.pages[index];
    const int first = std::max(args.first - index * kPagePositions, 0);
    const int end = std::min(args.end - index * kPagePositions, kPagePositions);
    HWY_ALIGN float scores[kMaxAttentionHeads * kPagePositions] = {};
    MixRows({page + args.head.keys, size, kPagePositions, args.queries, size, scores}, args.heads);
    for (int head = 0; head < args.heads; ++head) {
      softmax[head].Weigh(scores + head * kPagePositions, args.multiplier, first, end,
                          output(head));
    }
    MixRows({page + args.head.values + first * size, end - first, size, scores + first,
             kPagePositions, args.output},
            args.heads);
  }
  for (int head = 0; head < args.heads; ++head) {
    Scale(output(head), 1 / softmax[head].total());
  }
}

}  // namespace glyd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace glyd::cpu {

HWY_EXPORT(AttendToPages);

void Attention(const AttentionArgs& args) { HWY_DYNAMIC_DISPATCH(AttendToPages)(args); }

void StoreInCache(Bf16* page, const CacheHead& head, int position, const float* key,
                  const float* value) {
  const int place = position % kPagePositions;
  for (int i = 0; i < head.size; ++i) {
    page[head.keys + i * kPagePositions + place] = ToBf16(key[i]);
    page[head.values + place * head.size + i] = ToBf16(value[i]);
  }
}

}  // namespace glyd::cpu
#endif
