#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace nnfold {

// Positive: known. Zero: unknown. Negative: unknown, but equal wherever the same number appears.
using Extent = std::int64_t;

inline bool known(Extent extent) { return extent > 0; }
inline bool surely_equal(Extent a, Extent b) { return a == b && a != 0; }

// Axes are numbered as in ncnn's parameters, outermost first: [w], [h,w], [c,h,w], [c,d,h,w].
class Shape {
 public:
  static constexpr int kMostAxes = 4;

  Shape() = default;
  Shape(std::initializer_list<Extent> outermost_first) {
    for (const Extent extent : outermost_first) push(extent);
  }
  static Shape filled(int rank, Extent extent);
  // From ncnn's order: w, w,h, w,h,c or w,h,d,c.
  static Shape innermost_first(std::span<const Extent> extents);
  // Drops the extents that the rank lacks.
  static Shape of(int rank, Extent w, Extent h, Extent d, Extent c);

  [[nodiscard]] int rank() const { return rank_; }
  Extent operator[](int axis) const { return extents_[axis]; }
  // An extent that does not fit makes the shape oversized.
  void set(int axis, Extent extent) {
    extents_[axis] = static_cast<std::int32_t>(std::min<Extent>(extent, INT32_MAX));
  }
  void push(Extent extent) { set(rank_++, extent); }
  [[nodiscard]] Shape with(int axis, Extent extent) const {
    Shape copy = *this;
    copy.set(axis, extent);
    return copy;
  }

  [[nodiscard]] Extent w() const { return extents_[rank_ - 1]; }
  [[nodiscard]] Extent h() const { return rank_ >= 2 ? extents_[rank_ - 2] : 1; }
  [[nodiscard]] Extent d() const { return rank_ == 4 ? extents_[1] : 1; }
  [[nodiscard]] Extent c() const { return rank_ >= 3 ? extents_[0] : 1; }

  [[nodiscard]] bool complete() const {
    return rank_ > 0 && std::all_of(extents_.begin(), extents_.begin() + rank_, known);
  }
  // The product of the extents of axes [from, to), or 0 if one is unknown. It stops growing at 2^62.
  [[nodiscard]] std::int64_t count(int from, int to) const;
  [[nodiscard]] std::int64_t count() const { return count(0, rank_); }
  [[nodiscard]] bool oversized() const;
  // A negative axis counts from the end. Returns -1 if the shape has no such axis.
  [[nodiscard]] int axis(std::int64_t number) const {
    return number >= rank_ || number < -rank_ ? -1 : static_cast<int>(number < 0 ? number + rank_ : number);
  }
  [[nodiscard]] bool surely_equals(const Shape& other) const;
  [[nodiscard]] bool may_equal(const Shape& other) const;

  [[nodiscard]] std::string text() const;  // As users write it: w,h,c, with ? for an unknown extent.

  bool operator==(const Shape&) const = default;

 private:
  int rank_ = 0;
  std::array<std::int32_t, kMostAxes> extents_{};
};

}  // namespace nnfold
