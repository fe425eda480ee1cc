#include "exec/array.h"

#include <bit>

#include "base/limits.h"
#include "base/machine.h"
#include "base/random.h"

namespace nnfold {

// Magnitudes are ordered like their bits, and a maximum of integers vectorises.
float finite_peak(std::span<const float> values) {
  std::int32_t peak = 0;
  for (const float x : values) {
    const std::int32_t magnitude = std::bit_cast<std::int32_t>(x) & 0x7FFFFFFF;
    peak = std::max(peak, magnitude < 0x7F800000 ? magnitude : 0);
  }
  return std::bit_cast<float>(peak);
}

Array::Array(const Shape& shape) : shape_(shape), size_(shape.count()) {
  if (size_ > limits::kElements) throw std::bad_alloc();
  data_.reset(new float[memory_size(size_)]);
}

Array::Array(const Shape& shape, float value) : Array(shape) { std::fill_n(data(), size_, value); }

Array Array::random(const Shape& shape, std::uint64_t seed, float low, float high) {
  Array array(shape);
  const float middle = low / 2 + high / 2;
  const float radius = high / 2 - low / 2;
  float* values = array.data();
  for (std::uint32_t i = 0; i < array.size(); ++i) values[i] = middle + radius * random_unit(seed, i);
  return array;
}

Array Array::reshaped(const Shape& shape) const {
  Array view = *this;
  view.shape_ = shape;
  return view;
}

Array Array::clone() const {
  Array copy(shape_);
  std::copy_n(data(), size_, copy.data());
  copy.is_int8 = is_int8;
  return copy;
}

}  // namespace nnfold
