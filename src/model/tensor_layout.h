// Which tensors each layer type keeps in the .bin file.
#pragma once

#include <vector>

#include "model/model.h"

namespace nnfold {

enum class Role : std::uint8_t {
  Weights,
  Int8Weights,  // Normally stored as int8, though ncnn also accepts floats and quantises them at load.
  Bias,
  Gain,
  Variance,
  Constant,
  WeightScales,
  BlobScale,
};

struct TensorSpec {
  Role role;
  bool tagged;
  std::int64_t count;
  std::int64_t row_length;
  bool transposed = false;

  [[nodiscard]] Tensor unloaded() const {
    return {.tagged = tagged, .count = count, .row_length = row_length, .transposed = transposed};
  }
};

// In file order. Throws Error, without the layer's place, if the layer's sizes contradict each other or ncnn
// would refuse them.
std::vector<TensorSpec> tensor_layout(const Layer& layer);

}  // namespace nnfold
