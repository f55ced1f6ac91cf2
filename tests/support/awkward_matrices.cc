#include "tests/support/awkward_matrices.h"

#include <cmath>
#include <random>

namespace glyd {
namespace {

constexpr int kPatterns = 1 << 16;

class Maker {
 public:
  // `value` takes a row and a column.
  template <class Value>
  AwkwardMatrix& Add(const std::string& name, MatrixShape shape, Value value) {
    AwkwardMatrix& matrix = matrices_.emplace_back(AwkwardMatrix{name, shape});
    for (int row = 0; row < shape.rows; ++row) {
      for (int column = 0; column < shape.columns; ++column) {
        matrix.values.push_back(static_cast<Bf16>(value(row, column)));
      }
    }
    return matrix;
  }

  // Ordinary weights, but for those at which `misses` is true.
  template <class Where>
  void AddMisses(const std::string& name, MatrixShape shape, Where misses) {
    Add(name, shape,
        [&](int row, int column) { return misses(row, column) ? Miss() : Ordinary(); });
  }

  Bf16 Ordinary() { return ToBf16(0.02f * normal_(random_)); }

  // Outside an ordinary row's window: above it, so that losing one shows in a product, or below.
  Bf16 Miss() {
    const float size = 1 + std::abs(normal_(random_));
    return ToBf16(std::ldexp(Below(2) == 0 ? size : -size, Below(2) == 0 ? 12 : -30 - Below(60)));
  }

  int Below(int limit) { return static_cast<int>(random_() % limit); }
  std::vector<AwkwardMatrix> Take() { return std::move(matrices_); }

 private:
  std::mt19937 random_{12};
  std::normal_distribution<float> normal_;
  std::vector<AwkwardMatrix> matrices_;
};

void AddEveryPattern(Maker& maker) {
  maker.Add("patterns_in_order", {256, 256}, [](int row, int column) { return row << 8 | column; })
      .finite = false;

  AwkwardMatrix& across = maker.Add("patterns_across_rows", {256, 256},
                                    [](int row, int column) { return column << 8 | row; });
  across.finite = false;
  across.packs = false;

  constexpr int kSpacing = 16;
  AwkwardMatrix& scattered =
      maker.Add("patterns_scattered", {1024, 1024}, [&](int, int) { return maker.Ordinary(); });
  scattered.finite = false;
  for (uint32_t i = 0; i < kPatterns; ++i) {
    // An odd multiplier visits every pattern once.
    scattered.values[i * kSpacing + maker.Below(kSpacing)] = static_cast<Bf16>(i * 40503);
  }
}

}  // namespace

std::vector<AwkwardMatrix> AwkwardMatrices() {
  Maker maker;
  AddEveryPattern(maker);
  maker.Add("constant", {40, 200}, [](int, int) { return ToBf16(-0.375f); });
  maker.Add("zero", {33, 130}, [](int, int) { return 0; });
  maker.Add("subnormal", {20, 70},
            [&](int, int) { return maker.Below(2) << 15 | maker.Below(128); });
  maker.Add("rows_of_every_scale", {70, 192}, [&](int row, int) {
    return ToBf16(std::ldexp(ToFloat(maker.Ordinary()), 2 * row - 80));
  });
  maker
      .Add("mostly_misses", {48, 320},
           [&](int, int) { return maker.Below(2) << 15 | maker.Below(0x4400); })
      .packs = false;

  maker.AddMisses("tile_of_misses", {48, 640},
                  [](int row, int column) { return row / 16 == 1 && column / 64 == 3; });
  maker.AddMisses("last_tile_of_misses", {40, 1250},
                  [](int row, int column) { return row >= 32 && column >= 1216; });
  maker.AddMisses("row_of_misses", {35, 1100},
                  [](int row, int column) { return row == 25 && column % 5 < 2; });
  maker.AddMisses("column_of_misses", {100, 576}, [](int, int column) { return column == 321; });
  maker.AddMisses("scattered_misses", {130, 2100}, [&](int, int) { return maker.Below(250) == 0; });

  // More escapes than a tile of the smallest layout holds: some more, and every weight of one tile.
  maker.Add("columns_of_many_scales", {40, 700}, [&](int, int column) {
    return ToBf16(std::ldexp(ToFloat(maker.Ordinary()), -(column % 3)));
  });
  maker.Add("tile_of_escapes", {32, 1024}, [&](int, int column) {
    return column / 64 == 5 ? ToBf16(std::ldexp(1.5F, -11 - maker.Below(3))) : maker.Ordinary();
  });

  for (const MatrixShape shape : {MatrixShape{1, 1},
                                  {16, 64},
                                  {17, 65},
                                  {15, 63},
                                  {1, 3000},
                                  {1000, 2},
                                  {100, 576},
                                  {130, 1100},
                                  {300, 4160}}) {
    maker.Add("gaussian_" + std::to_string(shape.rows) + "x" + std::to_string(shape.columns), shape,
              [&](int, int) { return maker.Ordinary(); });
  }
  return maker.Take();
}

}  // namespace glyd
