#include "shape/shape.h"

#include <fmt/format.h>

namespace nnfold {

Shape Shape::filled(int rank, Extent extent) {
  Shape shape;
  for (int i = 0; i < rank; ++i) shape.push(extent);
  return shape;
}

Shape Shape::innermost_first(std::span<const Extent> extents) {
  Shape shape;
  for (auto extent = extents.rbegin(); extent != extents.rend(); ++extent) shape.push(*extent);
  return shape;
}

Shape Shape::of(int rank, Extent w, Extent h, Extent d, Extent c) {
  return rank == 1 ? Shape{w} : rank == 2 ? Shape{h, w} : rank == 3 ? Shape{c, h, w} : Shape{c, d, h, w};
}

std::int64_t Shape::count(int from, int to) const {
  constexpr std::int64_t kCeiling = std::int64_t{1} << 62;
  std::int64_t product = 1;
  for (int i = from; i < to; ++i) {
    if (!known(extents_[i])) return 0;
    if (__builtin_mul_overflow(product, extents_[i], &product) || product > kCeiling) product = kCeiling;
  }
  return product;
}

bool Shape::oversized() const {
  constexpr std::int64_t kMostValues = std::int64_t{1} << 40;
  return count() > kMostValues || std::find(extents_.begin(), extents_.end(), INT32_MAX) != extents_.end();
}

bool Shape::surely_equals(const Shape& other) const {
  return rank_ > 0 && rank_ == other.rank_ &&
         std::equal(extents_.begin(), extents_.begin() + rank_, other.extents_.begin(), surely_equal);
}

bool Shape::may_equal(const Shape& other) const {
  return rank_ == other.rank_ &&
         std::equal(extents_.begin(), extents_.begin() + rank_, other.extents_.begin(),
                    [](Extent a, Extent b) { return a == b || !known(a) || !known(b); });
}

std::string Shape::text() const {
  std::string text;
  for (int i = rank_ - 1; i >= 0; --i) {
    text += known(extents_[i]) ? fmt::to_string(extents_[i]) : "?";
    if (i > 0) text += ',';
  }
  return rank_ > 0 ? text : "?";
}

}  // namespace nnfold
