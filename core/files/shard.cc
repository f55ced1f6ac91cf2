#include "core/files/shard.h"

#include <algorithm>

namespace glyd {

absl::Status ReadThrough(const Shard& file, int64_t offset, int64_t bytes, const Visit& visit) {
  constexpr int64_t kPieceBytes = 1 << 20;
  std::vector<uint8_t> piece;
  for (int64_t done = 0; done < bytes; done += std::ssize(piece)) {
    piece.resize(std::min(kPieceBytes, bytes - done));
    GLYD_RETURN_IF_ERROR(file.Read(offset + done, std::ssize(piece), piece.data()));
    if (visit) GLYD_RETURN_IF_ERROR(visit(done, piece));
  }
  return absl::OkStatus();
}

}  // namespace glyd
