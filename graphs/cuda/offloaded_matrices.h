// Matrices that stay packed in host memory. Each is copied into one buffer on the device just
// before its product, which would otherwise read it over the bus again for each tile of a prompt's
// tokens.
#pragma once

#include <map>

#include "graphs/cuda/host_blocks.h"
#include "graphs/step.h"
#include "kernels/cuda/packing/matrix.h"

namespace glyd::cuda {

class OffloadedMatrices {
 public:
  // Copies a whole matrix from the device, which may then free it.
  absl::Status Add(Device& device, WeightsId id, const Matrix& matrix, HostBlocks& host);
  // Once all are added.
  absl::Status AllocateBuffer(Device& device);

  bool Has(WeightsId id) const { return matrices_.contains(id); }
  // Where the matrix is from its Fetch() until the next one.
  const MatrixView& view(WeightsId id) const { return matrices_.at(id).view; }
  absl::Status Fetch(Queue& queue, WeightsId id, FetchCounts* counts) const;

 private:
  struct Offloaded {
    MatrixView view;  // in `block`, until there is a buffer
    HostBlock block;
    const Transfer* transfers = nullptr;
  };

  std::map<WeightsId, Offloaded> matrices_;
  DeviceArray<uint8_t> buffer_;
  DeviceArray<Transfer> transfers_;  // a list for each matrix
};

}  // namespace glyd::cuda
