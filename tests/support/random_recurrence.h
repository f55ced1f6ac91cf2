// A RandomModel with recurrent layers of chosen shapes.
#pragma once

#include <vector>

#include "core/families/decoder.h"
#include "tests/support/random_model.h"

namespace glyd {

// Between them they reach every kernel of the recurrence: heads of the usual size, wide ones, and
// tall ones with a long convolution.
inline const std::vector<RecurrenceShape> kRecurrenceShapes = {
    {.key_heads = 1, .value_heads = 2, .key_size = 128, .value_size = 128, .taps = 4},
    {.key_heads = 1, .value_heads = 1, .key_size = 20, .value_size = 131, .taps = 2},
    {.key_heads = 1, .value_heads = 2, .key_size = 130, .value_size = 9, .taps = 7}};

// A layer for each shape, and then one with attention.
class RandomRecurrence : public RandomModel {
 public:
  explicit RandomRecurrence(const std::vector<RecurrenceShape>& shapes = kRecurrenceShapes)
      : RandomModel({.layers = static_cast<int>(shapes.size()) + 1,
                     .hidden = 72,
                     .intermediate = 80,
                     .heads = 2,
                     .head_size = 16,
                     .vocabulary = 70}) {
    for (int layer = 0; layer < std::ssize(shapes); ++layer) {
      MakeRecurrent(spec_, layer, shapes[layer]);
    }
  }
};

}  // namespace glyd
