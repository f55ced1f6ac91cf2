// The inputs of a block of the recurrence: where they come from, how a page keeps them, and their
// convolution over positions.
#pragma once

#include "kernels/cuda/activations.cuh"
#include "kernels/cuda/recurrent/tiles.cuh"

namespace glyd::cuda {

// One of a token's inputs, which a thread follows from position to position. Several blocks follow
// the same query or key. Its history is read from a page, where no block of this launch writes, so
// they need not wait for each other.
template <class Plan>
class Channel {
  static constexpr int kHistory = Plan::kTaps - 1;

 public:
  // `index` is among the block's channels. Those beyond the shape's sizes are zeros.
  __device__ void Start(const RecurrenceArgs& args, const RecurrentJob& job, int index) {
    Locate(args, job, index);
    const int taps = args.shape.taps;
    const bool convolved = source_ >= 0 && index < Plan::kStrength;
#pragma unroll
    for (int age = 0; age <= kHistory; ++age) {
      const bool present = convolved && age < taps;
      filter_[age] = present ? args.filters[source_ * taps + taps - 1 - age] : age == 0;
      if (age == 0) continue;
      const int place = job.start() - age - job.last_page_start();
      // The history that a page begins with lies just before its inputs.
      const size_t offset = args.inputs_offset + place * (place >= 0 ? args.inputs : args.channels);
      inputs_[kHistory - age] =
          present && job.first > 0 ? Load(job.last_page + offset + source_) : 0;
    }
  }

  __device__ void FetchReplayed(const RecurrenceArgs& args, const Tile& tile) {
    const Bf16* kept = KeptInputs(args, tile);
#pragma unroll
    for (int t = 0; t < Plan::kTile; ++t, kept += args.inputs) {
      inputs_[kHistory + t] = source_ >= 0 && t < tile.count ? Load(kept) : 0;
    }
  }

  __device__ void FetchNew(const RecurrenceArgs& args, int token, int count) {
    const float* input = args.input[token] + source_;
    count = source_ >= 0 ? count : 0;
#pragma unroll
    for (int t = 0; t < Plan::kTile; ++t, input += args.input.stride) {
      inputs_[kHistory + t] = t < count ? __ldcg(input) : 0;
    }
  }

  // The inputs are rounded as a page keeps them, so that a replay gives the same bits. The strength
  // and the step pass through unchanged, and the others go through SiLU.
  __device__ void Convolve(const RecurrenceArgs& args, typename Plan::Stage& stage, int index) {
    if (index >= Plan::kChannels) return;
    // A tap of 0 would not do for a missing one, since an input may be infinite.
    const int taps = index < Plan::kStrength ? args.shape.taps : 1;
#pragma unroll
    for (int t = 0; t < Plan::kTile; ++t) {
      float& input = inputs_[kHistory + t];
      input = __uint_as_float(ToBf16Pair(0, input));
      float sum = filter_[0] * input;
#pragma unroll
      for (int age = 1; age <= kHistory; ++age) {
        if (age < taps) sum = fmaf(filter_[age], inputs_[kHistory + t - age], sum);
      }
      stage.channels[t][index] = sum * (index < Plan::kStrength ? Sigmoid(sum) : 1);
    }
  }

  // After Convolve().
  __device__ void StoreInPage(const RecurrenceArgs& args, const Tile& tile) const {
    if (!stores_) return;
    Bf16* kept = KeptInputs(args, tile);
#pragma unroll
    for (int t = 0; t < Plan::kTile; ++t, kept += args.inputs) {
      if (t < tile.count) *kept = Bits(inputs_[kHistory + t]);
    }
    if (tile.place() != 0 || source_ >= args.channels) return;
    Bf16* history_end = tile.page + args.inputs_offset + source_;
#pragma unroll
    for (int age = 1; age <= kHistory; ++age) {
      if (age < args.shape.taps) history_end[-age * args.channels] = Bits(inputs_[kHistory - age]);
    }
  }

  __device__ void MoveOn(int count) {
    if (count == Plan::kTile) return Shift<Plan::kTile>();
#pragma unroll 1
    for (; count > 0; --count) Shift<1>();
  }

 private:
  __device__ static float Load(const Bf16* value) { return FromDeviceBf16(__ldcg(value)); }
  __device__ static Bf16 Bits(float rounded) { return __float_as_uint(rounded) >> 16; }

  // Of the blocks that follow a channel, the first stores it.
  __device__ void Locate(const RecurrenceArgs& args, const RecurrentJob& job, int index) {
    const RecurrenceShape& shape = args.shape;
    const int group = shape.value_heads / shape.key_heads;
    source_ = -1;
    stores_ = job.first_column == 0;
    if (index < Plan::kValues) {
      const int row = index % Plan::kKeySize;
      const int first = index / Plan::kKeySize * args.keys + job.head / group * shape.key_size;
      if (row < shape.key_size) source_ = first + row;
      stores_ &= job.head % group == 0;
    } else if (index < Plan::kStrength) {
      const int column = job.first_column + index - Plan::kValues;
      if (column < shape.value_size) source_ = 2 * args.keys + job.head * shape.value_size + column;
      stores_ = true;
    } else if (index < Plan::kChannels) {
      source_ = args.channels + (index - Plan::kStrength) * shape.value_heads + job.head;
    }
    stores_ &= source_ >= 0;
  }

  __device__ Bf16* KeptInputs(const RecurrenceArgs& args, const Tile& tile) const {
    return tile.page + args.inputs_offset + size_t(tile.place()) * args.inputs + source_;
  }

  template <int kCount>
  __device__ void Shift() {
#pragma unroll
    for (int i = 0; i + kCount < kHistory + Plan::kTile; ++i) inputs_[i] = inputs_[i + kCount];
  }

  int source_;  // among a token's inputs, or negative
  bool stores_;
  float filter_[Plan::kTaps];             // the newest input's first
  float inputs_[kHistory + Plan::kTile];  // the oldest first
};

}  // namespace glyd::cuda
