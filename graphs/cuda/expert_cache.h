// A model's experts in host memory, and the frames on the device that hold those lately used.
//
// Kernels fill the frames once routing has chosen, so a decode step needs nothing from the host. A
// long prompt needs nearly every expert. So for it the host takes the frames' state over, and has
// the copy engine fetch each layer's experts while the layer before is computed.
#pragma once

#include <map>
#include <vector>

#include "graphs/cuda/fetch_meter.h"
#include "graphs/cuda/host_blocks.h"
#include "graphs/expert_room.h"
#include "graphs/step.h"
#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/experts/routing.h"
#include "kernels/cuda/offload/copy_stream.h"

namespace glyd::cuda {

class ExpertCache {
 public:
  ExpertCache(Device& device, HostBlocks& host, FetchMeter& meter)
      : device_(device), host_(host), meter_(meter) {}

  // Copies the next layer's blocks from the device, which may then free them.
  absl::Status AddLayer(const MixExperts& mix, absl::Span<const absl::Span<const uint8_t>> blocks);
  // Once every layer is added.
  absl::Status Allocate(size_t bytes);
  bool Has(const MixExperts& mix) const { return layer_of_.contains(mix.first_matrix); }
  size_t bytes() const { return room_.bytes(); }

  // Before each pass, however the last one ended. `prompt_tokens` is 0 for a decode step.
  absl::Status Begin(int prompt_tokens);
  // Between a layer's routing and its products. Gives the blocks' addresses, as a table on the
  // device.
  absl::StatusOr<const uint8_t* const*> Fetch(Queue& queue, const MixExperts& mix,
                                              const Routing& routing);

 private:
  // Where the frames' state is true.
  enum class Truth { kOnDevice, kOnHost, kNowhere };

  absl::Status PlaceResidents();
  absl::Status TakeOver();
  absl::Status HandBack();
  absl::Status FetchAhead(const ExpertLayer& layer);
  absl::Status FetchNeeded(Queue& queue, const ExpertLayer& layer, const Routing& routing);
  ExpertFrames FramesIn(Frame* frames, int* frame_of, uint64_t* turn) const;

  Device& device_;
  HostBlocks& host_;
  FetchMeter& meter_;

  std::vector<ExpertLayer> layers_;
  std::map<WeightsId, int> layer_of_;  // by MixExperts::first_matrix
  int most_experts_ = 0;
  int long_prompt_ = 0;  // in tokens
  ExpertRoom room_{};
  Truth truth_ = Truth::kNowhere;

  // The host's copies of the arrays below.
  std::vector<HostBlock> blocks_;
  std::vector<const uint8_t*> addresses_;
  std::vector<Frame> frames_;
  std::vector<int> frame_of_;
  uint64_t turn_ = 0;

  struct {
    DeviceArray<uint8_t> memory;  // the frames, and then the resident experts
    DeviceArray<HostBlock> blocks;
    DeviceArray<const uint8_t*> addresses;
    DeviceArray<Frame> frames;
    DeviceArray<int> frame_of;
    DeviceArray<uint64_t> turn;
    DeviceArray<Transfer> transfers;
  } on_device_;

  CopyStream ahead_;  // last, since it may still be writing to that memory
};

}  // namespace glyd::cuda
