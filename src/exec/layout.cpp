// The layers that move values without computing.
#include <numeric>

#include "exec/op.h"

namespace nnfold {
namespace {

// For each axis of the output and each index along it, what that adds to the offset in the input.
using Offsets = std::vector<std::int64_t>;
constexpr std::int64_t kOutside = INT64_MIN / 8;  // Keeps any sum negative: the cell is padding.

void gather_from(const float* input, std::int64_t base, std::span<const Offsets> axes, float*& to,
                 float fill) {
  for (const std::int64_t offset : axes[0]) {
    if (axes.size() > 1) {
      gather_from(input, base + offset, axes.subspan(1), to, fill);
    } else {
      *to++ = base + offset >= 0 ? input[base + offset] : fill;
    }
  }
}

void gather(const Array& input, const std::vector<Offsets>& axes, const Array& output, float fill = 0) {
  float* to = output.data();
  gather_from(input.data(), 0, axes, to, fill);
}

// `source(i)` is the input index for output index i, or negative for padding.
template <class Source>
Offsets axis_offsets(std::int64_t count, std::int64_t stride, Source source) {
  Offsets offsets(count);
  for (std::int64_t i = 0; i < count; ++i) offsets[i] = source(i) < 0 ? kOutside : source(i) * stride;
  return offsets;
}

// `source(axis, i)` as above, for an output whose axes are those of `view`.
template <class Source>
std::vector<Offsets> offsets_by_axis(const Shape& view, const Shape& output, Source source) {
  std::vector<Offsets> axes;
  axes.reserve(view.rank());
  for (int axis = 0; axis < view.rank(); ++axis) {
    axes.push_back(axis_offsets(output[axis], view.count(axis + 1, view.rank()),
                                [&](std::int64_t i) { return source(axis, i); }));
  }
  return axes;
}

// Reads the input through axes of the given extents and strides, outermost first.
void gather_strided(const Array& input, std::span<const std::array<std::int64_t, 2>> view,
                    const Array& output) {
  std::vector<Offsets> axes;
  for (const auto& [extent, stride] : view) axes.push_back(axis_offsets(extent, stride, std::identity()));
  gather(input, axes, output);
}

void gather_strided(const Array& input, std::initializer_list<std::array<std::int64_t, 2>> view,
                    const Array& output) {
  gather_strided(input, std::span(view.begin(), view.size()), output);
}

}  // namespace

Array transposed(const Array& matrix) {
  const std::int64_t rows = matrix.shape()[0], columns = matrix.size() / rows;
  if (rows == 1 || columns == 1) return matrix.reshaped({columns, rows});
  Array result(Shape{columns, rows});
  gather_strided(matrix, {{columns, 1}, {rows, columns}}, result);
  return result;
}

void run_memory_data(Op& op) { op.out.push_back(op.tensor(0).reshaped(op.shapes[0])); }

void run_pass_through(Op& op) {
  for (std::size_t i = 0; i < op.shapes.size(); ++i)
    op.out.push_back(op.in[op.layer.type == Type::Split ? 0 : i]);
}

void run_reshape(Op& op) {
  if (op.shapes[0].count() != op.in[0].size())
    throw Unrunnable(op.layer.label() + " changes the number of values");
  op.out.push_back(op.in[0].reshaped(op.shapes[0]));
}

void run_permute(Op& op) {
  const Shape& shape = op.in[0].shape();
  if (op.p.integer(0) == 0) return op.out.push_back(op.in[0]);
  const auto order = *permutation(op.p.integer(0), shape.rank());
  std::vector<std::array<std::int64_t, 2>> view;
  view.reserve(shape.rank());
  for (int i = 0; i < shape.rank(); ++i)
    view.push_back({shape[order[i]], shape.count(order[i] + 1, shape.rank())});
  gather_strided(op.in[0], view, op.output());
}

void run_concat(Op& op) {
  const Array y = op.output();
  const std::int64_t outer = y.shape().count(0, y.shape().rank() == 1 ? 0 : y.shape().axis(op.p.integer(0)));
  float* to = y.data();
  for (std::int64_t i = 0; i < outer; ++i) {
    for (const Array& part : op.in)
      to = std::copy_n(&part[i * (part.size() / outer)], part.size() / outer, to);
  }
}

void run_slice(Op& op) {
  const Array& x = op.in[0];
  const AxisView view(x.shape(), x.shape().rank() == 1 ? 0 : x.shape().axis(op.p.integer(1)));
  const auto ranges = *slice_ranges(op.layer, view.extent);
  for (const Range& range : ranges) {
    float* to = op.output().data();
    for (std::int64_t i = 0; i < view.outer; ++i)
      to = std::copy_n(&x[(i * view.extent + range.begin) * view.inner], range.size * view.inner, to);
  }
}

void run_crop(Op& op) {
  const auto ranges = *crop_ranges(op.layer, op.input_shapes());
  const auto source = [&](int axis, std::int64_t i) { return ranges[axis].begin + i; };
  gather(op.in[0], offsets_by_axis(op.in[0].shape(), op.shapes[0], source), op.output());
}

void run_padding(Op& op) {
  enum Mode : int { kConstant, kReplicate, kReflect };
  const Array& x = op.in[0];
  const Array y = op.output();
  const int mode = op.p.integer(4);
  const auto amounts = padding_amounts(op.layer, x.shape().rank());
  const std::vector<Offsets> axes = offsets_by_axis(x.shape(), y.shape(), [&](int axis, std::int64_t i) {
    const std::int64_t at = i - amounts[axis][0];
    const std::int64_t last = x.shape()[axis] - 1;
    if (mode == kReplicate) return std::clamp<std::int64_t>(at, 0, last);
    return mode == kReflect ? last - std::abs(std::abs(at) - last) : at > last ? -1 : at;
  });
  if (op.layer.tensors.empty() || x.shape().rank() < 3) return gather(x, axes, y, op.p.real(5));
  const Array fills = op.tensor(0);
  float* to = y.data();
  for (std::int64_t c = 0; c < y.shape().c(); ++c)
    gather_from(x.data(), axes[0][c], std::span(axes).subspan(1), to, fills[c]);
}

void run_tile(Op& op) {
  const Shape view = tile_plan(op.layer, op.in[0].shape())->first;
  gather(op.in[0],
         offsets_by_axis(view, op.shapes[0], [&](int axis, std::int64_t i) { return i % view[axis]; }),
         op.output());
}

void run_shuffle_channel(Op& op) {
  const std::int64_t channels = op.shapes[0].c(), plane = op.shapes[0].count() / channels;
  const std::int64_t groups = op.p.flag(1) ? channels / op.p.integer(0, 1) : op.p.integer(0, 1);
  float* to = op.output().data();
  for (std::int64_t c = 0; c < channels; ++c)
    to = std::copy_n(&op.in[0][(c % groups * (channels / groups) + c / groups) * plane], plane, to);
}

void run_pixel_shuffle(Op& op) {
  const std::int64_t r = op.p.integer(0, 1), w = op.in[0].shape().w(), h = op.in[0].shape().h(),
                     channels = op.shapes[0].c();
  const bool channels_outside = op.p.integer(1) == 0;
  const std::int64_t cell = w * h * (channels_outside ? 1 : channels);
  gather_strided(
      op.in[0],
      {{channels, w * h * (channels_outside ? r * r : 1)}, {h, w}, {r, r * cell}, {w, 1}, {r, cell}},
      op.output());
}

void run_reorg(Op& op) {
  const std::int64_t r = op.p.integer(0, 1), w = op.in[0].shape().w();
  const std::array<std::int64_t, 2> channel{op.in[0].shape().c(), w * op.in[0].shape().h()}, dy{r, w},
      dx{r, 1};
  const std::array<std::int64_t, 2> row{op.shapes[0].h(), r * w}, column{op.shapes[0].w(), r};
  if (op.p.integer(1) == 0) return gather_strided(op.in[0], {channel, dy, dx, row, column}, op.output());
  gather_strided(op.in[0], {dy, dx, channel, row, column}, op.output());
}

}  // namespace nnfold
