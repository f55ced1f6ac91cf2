// The gated delta rule, on columns of a head's matrix S that are held in registers:
//
//   S = decay x S + key (x) strength x (value - decay x S' key);   result = S' query
//
// The query and the key are to have fixed lengths. They are used as they come, and their scales go
// into each token's Factors.
#pragma once

#include "kernels/base/norm.h"
#include "kernels/cuda/activations.cuh"
#include "kernels/cuda/recurrent/tiles.cuh"
#include "kernels/cuda/reduce.cuh"

namespace glyd::cuda {

// kColumnLanes lanes share a vector, four elements at a time. They stand four lanes apart, since
// shared memory serves neighbours that read the same address in half the time.
inline constexpr int kLaneGroups = kLanes / kColumnLanes;

template <class Plan>
__device__ inline int OwnGroup() {
  return PlaceInTeam<Plan>() / kLanes * kLaneGroups + Lane() % kLaneGroups;
}
__device__ inline int PlaceInGroup() { return Lane() / kLaneGroups; }
__device__ inline int OwnRow(int i) { return (i / 4 * kColumnLanes + PlaceInGroup()) * 4 + i % 4; }
__device__ inline float SumOverGroup(float value) {
  return ReduceLanes<kLaneGroups>(value, Plus{});
}

template <int kCount>
struct alignas(kCount * sizeof(float)) Floats {
  __device__ static Floats& At(float* first) { return *reinterpret_cast<Floats*>(first); }

  float each[kCount];
};

// A lane's share of a query or a key.
template <int kRows>
struct OwnRows {
  __device__ explicit OwnRows(float* vector) {
#pragma unroll
    for (int i = 0; i < kRows / 4; ++i) quads[i] = Floats<4>::At(vector + OwnRow(4 * i));
  }
  __device__ float operator[](int i) const { return quads[i / 4].each[i % 4]; }

  // With `other(i)`. Two chains hide each other's latency.
  template <class Other>
  __device__ float Dot(Other other) const {
    float sums[2] = {(*this)[0] * other(0), (*this)[1] * other(1)};
#pragma unroll
    for (int i = 2; i < kRows; ++i) sums[i % 2] = fmaf((*this)[i], other(i), sums[i % 2]);
    return sums[0] + sums[1];
  }

  // What gives the whole vector a length of 1.
  __device__ float UnitScale() const {
    constexpr float kEpsilon = 1e-6f;
    return rsqrtf(MeanSquare(SumOverGroup(Dot([&](int i) { return (*this)[i]; })), 1, kEpsilon));
  }

  Floats<4> quads[kRows / 4];
};

// A group of lanes works out one token's.
template <class Plan>
__device__ inline Factors FactorsOf(float* channels, float rate, float step_bias,
                                    float query_length) {
  using Rows = OwnRows<Plan::kKeySize / kColumnLanes>;
  const float key_scale = Rows(channels + Plan::kKey).UnitScale();
  const float query_scale = Rows(channels + Plan::kQuery).UnitScale();
  const float step = channels[Plan::kStep] + step_bias;
  const float softplus = fmaxf(step, 0) + log1pf(expf(-fabsf(step)));
  const float decay = expf(-rate * softplus);
  const float of_value = key_scale * Sigmoid(channels[Plan::kStrength]);
  return {decay, of_value, -decay * key_scale * of_value, query_scale * query_length};
}

template <class Plan>
class StateColumns {
  static constexpr int kRows = Plan::kKeySize / kColumnLanes;
  static constexpr int kOwn = Plan::kOwnColumns;
  using Rows = OwnRows<kRows>;
  using Own = Floats<kOwn>;

 public:
  __device__ StateColumns(const RecurrenceArgs& args, const RecurrentJob& job)
      : args_(args), job_(job) {
    if (job.first == 0) return;
    ForEachPiece(job.run.lag == kFromPage ? job.last_page : nullptr,
                 [](auto& held, auto& stored) { held = stored; });
  }

  // Takes the columns past a tile's tokens, and leaves each lane's part of their results.
  __device__ void Advance(const Tile& tile, typename Plan::Stage& stage) {
    if (job_.stores(tile) && tile.place() == 0) Store(tile.page);
    ApplyRule(stage, tile.count);
    if (tile.end() == job_.kept_end()) Store(nullptr);
  }

 private:
  // The first of the thread's, among the block's.
  __device__ static int column() { return OwnGroup<Plan>() * kOwn; }

  __device__ void ApplyRule(typename Plan::Stage& stage, int count) {
#pragma unroll(Plan::kSplit ? 4 : 1)
    for (int t = 0; t < count; ++t) {
      const Rows key(stage.channels[t] + Plan::kKey);
      const Own values = Own::At(stage.channels[t] + Plan::kValues + column());
      const Factors factors = stage.factors[t];
      const Own recalled = Multiply(key);
      Own changes;
#pragma unroll
      for (int j = 0; j < kOwn; ++j) {
        changes.each[j] = fmaf(factors.of_recalled, SumOverGroup(recalled.each[j]),
                               factors.of_value * values.each[j]);
      }
      // The token before is read while those sums are on their way.
      Read(stage, max(t - 1, 0));
#pragma unroll
      for (int i = 0; i < kRows * kOwn; ++i) {
        float& value = rows_[i / kOwn].each[i % kOwn];
        value = fmaf(key[i / kOwn], changes.each[i % kOwn], factors.decay * value);
      }
    }
    Read(stage, count - 1);
  }

  __device__ Own Multiply(const Rows& vector) const {
    Own sums;
#pragma unroll
    for (int j = 0; j < kOwn; ++j)
      sums.each[j] = vector.Dot([&](int i) { return rows_[i].each[j]; });
    return sums;
  }

  __device__ void Read(typename Plan::Stage& stage, int token) const {
    Own::At(&stage.readings[token][PlaceInGroup()][column()]) =
        Multiply(Rows(stage.channels[token] + Plan::kQuery));
  }

  __device__ void Store(Bf16* page) {
    ForEachPiece(page, [](auto& held, auto& stored) { stored = held; });
  }

  // Calls `visit(held, stored)` for all that the thread holds of a page's state, or without
  // a page, of the slot's.
  template <class Visit>
  __device__ void ForEachPiece(Bf16* page, Visit visit) {
    Bf16* state = page != nullptr ? page + args_.page_offset : job_.run.states + args_.state_offset;
    const int height = args_.shape.key_size, width = args_.shape.value_size;
    const int first = job_.first_column + column();
    float* matrix = reinterpret_cast<float*>(state) + size_t(job_.head) * height * width;
    if (height == Plan::kKeySize && width == kUsualValueSize) {
      // In a slot, a lane's place and its 16 columns trade strides, so that a warp moves whole
      // lines.
      constexpr int kFourRows = 4 * kUsualValueSize;
      matrix += page != nullptr ? PlaceInGroup() * kFourRows + first
                                : first / 16 * kFourRows + PlaceInGroup() * 16 + first % 16;
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        visit(rows_[i],
              Own::At(matrix + i / 4 * kColumnLanes * kFourRows + i % 4 * kUsualValueSize));
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < kRows * kOwn; ++i) {
      const int row = OwnRow(i / kOwn), j = i % kOwn;
      if (row < height && first + j < width)
        visit(rows_[i / kOwn].each[j], matrix[row * width + first + j]);
    }
  }

  const RecurrenceArgs& args_;
  const RecurrentJob& job_;
  Own rows_[kRows] = {};
};

}  // namespace glyd::cuda
