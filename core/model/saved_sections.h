// A saved sequence's file as sections, each followed by its checksum.
#pragma once

#define XXH_INLINE_ALL  // for a state that needs no allocation
#include <xxhash.h>

#include <cstdint>
#include <filesystem>

#include "core/files/os.h"

namespace glyd {

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(&state_); }
  void Add(const void* bytes, size_t size) { XXH3_64bits_update(&state_, bytes, size); }

  // Of what was added since the last call.
  uint64_t Take() {
    const uint64_t sum = XXH3_64bits_digest(&state_);
    XXH3_64bits_reset(&state_);
    return sum;
  }

 private:
  XXH3_state_t state_{};
};

class SectionWriter {
 public:
  explicit SectionWriter(AtomicFile& file) : file_(file) {}

  absl::Status Write(const void* bytes, size_t size) {
    checksum_.Add(bytes, size);
    return file_.Write(bytes, size);
  }
  absl::Status EndSection() {
    const uint64_t sum = checksum_.Take();
    return file_.Write(&sum, sizeof sum);
  }

 private:
  AtomicFile& file_;
  Checksum checksum_;
};

class SectionReader {
 public:
  explicit SectionReader(const InputFile& file) : file_(file) {}

  absl::Status Read(void* bytes, size_t size) {
    GLYD_RETURN_IF_ERROR(file_.Read(offset_, static_cast<int64_t>(size), bytes));
    offset_ += static_cast<int64_t>(size);
    checksum_.Add(bytes, size);
    return absl::OkStatus();
  }
  absl::Status EndSection(const char* name) {
    const uint64_t actual = checksum_.Take();
    uint64_t stated = 0;
    GLYD_RETURN_IF_ERROR(Read(&stated, sizeof stated));
    checksum_.Take();
    if (stated == actual) return absl::OkStatus();
    return Named(errors::Damaged("the checksum of its ", name, " is wrong"));
  }

  const std::filesystem::path& path() const { return file_.path(); }
  absl::Status Named(const absl::Status& status) const {
    return WithContext(status, path().string());
  }

 private:
  const InputFile& file_;
  int64_t offset_ = 0;
  Checksum checksum_;
};

}  // namespace glyd
