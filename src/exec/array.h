#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "shape/shape.h"

namespace nnfold {

// The largest magnitude that is finite.
float finite_peak(std::span<const float> values);

// The values of a blob, densely packed. Copies share them.
class Array {
 public:
  Array() = default;
  explicit Array(const Shape& shape);  // Uninitialised.
  Array(const Shape& shape, float value);
  static Array random(const Shape& shape, std::uint64_t seed, float low, float high);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return !data_; }
  [[nodiscard]] float* data() const { return data_.get(); }
  [[nodiscard]] std::span<float> values() const { return {data(), static_cast<std::size_t>(size_)}; }
  float& operator[](std::int64_t i) const { return data()[i]; }

  [[nodiscard]] float peak() const { return finite_peak(values()); }
  [[nodiscard]] Array reshaped(const Shape& shape) const;
  [[nodiscard]] Array clone() const;
  // For writing in place: these very values if nobody else has them, and a copy otherwise.
  [[nodiscard]] Array unshared() && { return data_.use_count() == 1 ? std::move(*this) : clone(); }

  bool is_int8 = false;  // The values are the integers of a quantised blob.

 private:
  Shape shape_;
  std::int64_t size_ = 0;
  std::shared_ptr<float[]> data_;
};

// An array as [outer][extent][inner] around one axis.
struct AxisView {
  AxisView(const Shape& shape, int axis)
      : outer(shape.count(0, axis)), extent(shape[axis]), inner(shape.count(axis + 1, shape.rank())) {}
  std::int64_t outer, extent, inner;
};

}  // namespace nnfold
