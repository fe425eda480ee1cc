// The anchor boxes of SSD detectors, in Caffe's form (rank 2, with variances) and in MXNet's (rank 1).
#include <cmath>

#include "exec/op.h"

namespace nnfold {
namespace {

using Size = std::array<float, 2>;

std::vector<Size> caffe_boxes(const Params& p) {
  const std::vector<float> smallest = p.reals(0), largest = p.reals(1), ratios = p.reals(2);
  std::vector<Size> boxes;
  for (std::size_t i = 0; i < smallest.size(); ++i) {
    const float side = smallest[i];
    boxes.push_back({side, side});
    if (!largest.empty()) boxes.push_back({std::sqrt(side * largest[i]), std::sqrt(side * largest[i])});
    for (const float ratio : ratios) {
      boxes.push_back({side * std::sqrt(ratio), side / std::sqrt(ratio)});
      if (p.flag(7, true)) boxes.push_back({side / std::sqrt(ratio), side * std::sqrt(ratio)});
    }
  }
  return boxes;
}

std::vector<Size> mxnet_boxes(const Params& p, float aspect) {
  const std::vector<float> sides = p.reals(0), ratios = p.reals(2);
  std::vector<Size> boxes;
  boxes.reserve(sides.size() + ratios.size());
  for (const float side : sides) boxes.push_back({side * aspect, side});
  for (std::size_t i = 1; i < ratios.size(); ++i)
    boxes.push_back({sides[0] * aspect * std::sqrt(ratios[i]), sides[0] / std::sqrt(ratios[i])});
  return boxes;
}

}  // namespace

void run_prior_box(Op& op) {
  const Params& p = op.p;
  const Array y = op.output();
  const bool mxnet = y.shape().rank() == 1;
  const std::array cells{op.in[0].shape().w(), op.in[0].shape().h()};
  Size image{1, 1}, step{}, first_centre{};
  for (int axis = 0; axis < 2; ++axis) {
    const Shape& like = op.in.back().shape();
    if (!mxnet)
      image[axis] = static_cast<float>(p.integer(9 + axis) != kUnset ? p.integer(9 + axis)
                                       : axis == 0                   ? like.w()
                                                                     : like.h());
    const float even = image[axis] / static_cast<float>(cells[axis]);
    step[axis] = p.real(11 + axis, kUnset) != kUnset ? p.real(11 + axis)
                 : !mxnet && p.flag(14)              ? std::ceil(even)
                                                     : even;
    first_centre[axis] = p.real(13) * (step[axis] - (!mxnet && p.flag(15) ? 1.0F : 0.0F));
  }
  const auto boxes =
      mxnet ? mxnet_boxes(p, static_cast<float>(cells[1]) / static_cast<float>(cells[0])) : caffe_boxes(p);
  const std::int64_t count = y.shape().w();
  if (std::ssize(boxes) * 4 * cells[0] * cells[1] != count)
    throw Unrunnable(op.layer.label() + " has more maximum than minimum sizes");
  const std::array variances{p.real(3, 0.1F), p.real(4, 0.1F), p.real(5, 0.2F), p.real(6, 0.2F)};
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t cell = i / 4 / std::ssize(boxes), axis = i % 2,
                       index = axis == 0 ? cell % cells[0] : cell / cells[0];
    const float reach = boxes[i / 4 % std::ssize(boxes)][axis] * (i % 4 < 2 ? -0.5F : 0.5F);
    const float edge = (first_centre[axis] + static_cast<float>(index) * step[axis] + reach) / image[axis];
    y[i] = p.flag(8) ? std::clamp(edge, 0.0F, 1.0F) : edge;
    if (!mxnet) y[count + i] = variances[i % 4];
  }
}

}  // namespace nnfold
