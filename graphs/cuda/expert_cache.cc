#include "graphs/cuda/expert_cache.h"

#include <algorithm>
#include <numeric>

#include "kernels/cuda/offload/fetch.h"

namespace glyd::cuda {
namespace {

// A prompt is long if it chooses the average expert this often. A shorter one leaves out so many
// that fetching them all would cost more than it hides.
constexpr int kChoicesInLongPrompt = 48;

// One layer's experts are multiplied while the next one's arrive.
constexpr int kTurnsAhead = 2;

template <class T>
absl::Status Read(Device& device, T* to, const DeviceArray<T>& from, size_t count) {
  return device.ReadRows(to, count, from.get(), count, count, 1);
}

}  // namespace

absl::Status ExpertCache::AddLayer(const MixExperts& mix,
                                   absl::Span<const absl::Span<const uint8_t>> blocks) {
  const auto index = static_cast<int>(layers_.size());
  layer_of_[mix.first_matrix] = index;
  layers_.push_back({index, static_cast<int>(blocks_.size()), mix.experts});
  most_experts_ = std::max(most_experts_, mix.experts);
  long_prompt_ = std::max(long_prompt_, kChoicesInLongPrompt * mix.experts / mix.chosen);
  GLYD_ASSIGN_OR_RETURN(const std::vector<HostBlock> added, host_.Add(device_, blocks));
  blocks_.insert(blocks_.end(), added.begin(), added.end());
  return absl::OkStatus();
}

absl::Status ExpertCache::Allocate(size_t bytes) {
  if (layers_.empty()) return absl::OkStatus();
  const size_t experts = blocks_.size();
  std::vector<size_t> sizes(experts);
  std::ranges::transform(blocks_, sizes.begin(), &HostBlock::bytes);
  room_ = DivideExpertRoom(std::move(sizes), bytes, most_experts_);
  frames_.resize(room_.frames);
  frame_of_.assign(experts, kAbsent);
  addresses_.resize(experts);

  // The pool gives back what loading has freed only when the stream is idle.
  GLYD_RETURN_IF_ERROR(device_.Wait());
  GLYD_RETURN_IF_ERROR(device_.Allocate(on_device_.memory, room_.bytes()));
  GLYD_RETURN_IF_ERROR(PlaceResidents());
  GLYD_RETURN_IF_ERROR(device_.AllocateCopy<HostBlock>(on_device_.blocks, blocks_));
  GLYD_RETURN_IF_ERROR(device_.AllocateCopy<const uint8_t*>(on_device_.addresses, addresses_));
  GLYD_RETURN_IF_ERROR(device_.Allocate(on_device_.frames, frames_.size()));
  GLYD_RETURN_IF_ERROR(device_.Allocate(on_device_.frame_of, experts));
  GLYD_RETURN_IF_ERROR(device_.Allocate(on_device_.turn, 1));
  GLYD_RETURN_IF_ERROR(device_.Allocate(on_device_.transfers, most_experts_ + 1));
  GLYD_RETURN_IF_ERROR(ahead_.Open());
  return HandBack();
}

absl::Status ExpertCache::PlaceResidents() {
  uint8_t* next = on_device_.memory.get() + room_.frames * room_.frame_bytes;
  for (size_t expert = 0; expert < blocks_.size(); ++expert) {
    const HostBlock& block = blocks_[expert];
    if (block.bytes <= room_.frame_bytes) continue;
    GLYD_RETURN_IF_ERROR(device_.Copy(next, block.data, block.bytes));
    frame_of_[expert] = kResident;
    addresses_[expert] = next;
    next += block.bytes;
  }
  return absl::OkStatus();
}

absl::Status ExpertCache::Begin(int prompt_tokens) {
  if (layers_.empty()) return absl::OkStatus();
  GLYD_RETURN_IF_ERROR(HandBack());
  const bool has_room = layers_.size() > 1 && room_.frames >= kTurnsAhead * most_experts_;
  if (prompt_tokens < long_prompt_ || !has_room) return absl::OkStatus();
  GLYD_RETURN_IF_ERROR(TakeOver());
  return FetchAhead(layers_[0]);
}

absl::StatusOr<const uint8_t* const*> ExpertCache::Fetch(Queue& queue, const MixExperts& mix,
                                                         const Routing& routing) {
  const ExpertLayer& layer = layers_[layer_of_.at(mix.first_matrix)];
  // Most of a prompt's tokens skip the last layer's experts, so those are never fetched ahead.
  const auto last = static_cast<int>(layers_.size()) - 1;
  if (truth_ != Truth::kOnDevice) {
    queue.Barrier();
    GLYD_RETURN_IF_ERROR(layer.index == last ? HandBack() : ahead_.Meet(device_));
    if (layer.index + 1 < last) GLYD_RETURN_IF_ERROR(FetchAhead(layers_[layer.index + 1]));
  }
  if (truth_ == Truth::kOnDevice) GLYD_RETURN_IF_ERROR(FetchNeeded(queue, layer, routing));
  return on_device_.addresses.get() + layer.first;
}

// It leaves the device's stream idle.
absl::Status ExpertCache::TakeOver() {
  GLYD_RETURN_IF_ERROR(Read(device_, frames_.data(), on_device_.frames, frames_.size()));
  GLYD_RETURN_IF_ERROR(Read(device_, frame_of_.data(), on_device_.frame_of, frame_of_.size()));
  GLYD_RETURN_IF_ERROR(Read(device_, addresses_.data(), on_device_.addresses, addresses_.size()));
  GLYD_RETURN_IF_ERROR(Read(device_, &turn_, on_device_.turn, 1));
  truth_ = Truth::kOnHost;
  return absl::OkStatus();
}

absl::Status ExpertCache::HandBack() {
  if (truth_ == Truth::kOnDevice) return absl::OkStatus();
  if (truth_ == Truth::kNowhere) {
    std::ranges::fill(frames_, Frame{});
    for (int& frame : frame_of_) frame = std::min(frame, kAbsent);
  }
  GLYD_RETURN_IF_ERROR(ahead_.Meet(device_));
  GLYD_RETURN_IF_ERROR(device_.Copy(on_device_.frames.get(), frames_.data(), frames_.size()));
  GLYD_RETURN_IF_ERROR(device_.Copy(on_device_.frame_of.get(), frame_of_.data(), frame_of_.size()));
  GLYD_RETURN_IF_ERROR(device_.Copy(on_device_.turn.get(), &turn_, 1));
  truth_ = Truth::kOnDevice;
  return absl::OkStatus();
}

absl::Status ExpertCache::FetchAhead(const ExpertLayer& layer) {
  truth_ = Truth::kNowhere;  // unless every copy is queued
  std::vector<int> all(layer.experts);
  std::iota(all.begin(), all.end(), 0);
  absl::Status status;
  const auto fetch = [&](int, int expert, int frame) {
    uint8_t* const place = on_device_.memory.get() + frame * room_.frame_bytes;
    addresses_[expert] = place;
    status.Update(ahead_.Copy(place, blocks_[expert].data, blocks_[expert].bytes));
    meter_.AddBytes(blocks_[expert].bytes);
  };
  FramesIn(frames_.data(), frame_of_.data(), &turn_)
      .Admit<OneThread>(layer, all.data(), layer.experts, kTurnsAhead, fetch);
  GLYD_RETURN_IF_ERROR(status);
  GLYD_RETURN_IF_ERROR(ahead_.Copy(on_device_.addresses.get() + layer.first,
                                   &addresses_[layer.first], layer.experts * sizeof(uint8_t*)));
  truth_ = Truth::kOnHost;
  return absl::OkStatus();
}

absl::Status ExpertCache::FetchNeeded(Queue& queue, const ExpertLayer& layer,
                                      const Routing& routing) {
  truth_ = Truth::kNowhere;  // unless both kernels are launched
  GLYD_RETURN_IF_ERROR(
      FetchExperts(queue, {.frames = FramesIn(on_device_.frames.get(), on_device_.frame_of.get(),
                                              on_device_.turn.get()),
                           .layer = layer,
                           .needed = routing.needed,
                           .needed_count = routing.needed_count,
                           .memory = on_device_.memory.get(),
                           .frame_bytes = room_.frame_bytes,
                           .blocks = on_device_.blocks.get(),
                           .addresses = on_device_.addresses.get(),
                           .transfers = on_device_.transfers.get(),
                           .counts = meter_.counts()}));
  truth_ = Truth::kOnDevice;
  return absl::OkStatus();
}

ExpertFrames ExpertCache::FramesIn(Frame* frames, int* frame_of, uint64_t* turn) const {
  return {static_cast<int>(layers_.size()), most_experts_, room_.frames, frames, frame_of, turn};
}

}  // namespace glyd::cuda
