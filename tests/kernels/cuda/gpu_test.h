// What the tests of single GPU kernels start from.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <random>
#include <vector>

#include "kernels/cuda/driver/context.h"
#include "kernels/cuda/packing/matrix.h"
#include "tests/support/devices.h"
#include "tests/support/testing.h"

namespace glyd::cuda {

// Gaussian, but for one in 500 that needs a patch.
inline std::vector<Bf16> RandomValues(size_t count, int seed) {
  constexpr size_t kPeriod = 20011;
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<Bf16> values(count);
  for (size_t i = 0; i < std::min(count, kPeriod); ++i) {
    values[i] = ToBf16(normal(random) * (random() % 500 == 0 ? 4096.0F : 1.0F));
  }
  for (size_t i = kPeriod; i < count; i += kPeriod) {
    std::copy_n(values.begin(), std::min(kPeriod, count - i), &values[i]);
  }
  return values;
}

// Bit for bit.
inline bool BeginsWith(absl::Span<const float> whole, absl::Span<const float> start) {
  return start.size() <= whole.size() &&
         std::memcmp(whole.data(), start.data(), start.size() * sizeof(float)) == 0;
}

class GpuTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    ASSERT_OK(current_.emplace(0).status());
    ASSERT_OK_AND_ASSIGN(gpu_, Device::Open(0, device().max_capability));
    own_ = gpu_->capabilities();
  }

  template <class T>
  DeviceArray<T> Upload(const std::vector<T>& values) {
    DeviceArray<T> array;
    EXPECT_OK(gpu_->AllocateCopy<T>(array, values));
    return array;
  }

  template <class T>
  std::vector<T> Download(const T* array, size_t stride, size_t width, size_t rows) {
    std::vector<T> values(width * rows);
    EXPECT_OK(gpu_->ReadRows(values.data(), width, array, stride, width, rows));
    return values;
  }

  Matrix Pack(MatrixShape shape, const std::vector<Bf16>& values, Layout layout) {
    Matrix matrix = *Matrix::Allocate(*gpu_, shape, layout);
    EXPECT_OK(matrix.Append(*gpu_, Upload(values).get(), shape.rows));
    EXPECT_EQ(matrix.view().layout, layout);
    return matrix;
  }

  std::optional<ScopedDevice> current_;
  std::unique_ptr<Device> gpu_;
  Capabilities own_;  // before any Imitate()
};

}  // namespace glyd::cuda
