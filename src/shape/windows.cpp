#include "shape/windows.h"

namespace nnfold {
namespace {

// Pads so that the output is the input divided by the stride, rounded up.
void pad_same(Sweep& sweep, const WindowAxis& axis, bool odd_cell_at_end) {
  const std::int64_t total =
      std::max<std::int64_t>(0, axis.reach() + (sweep.input - 1) / axis.stride * axis.stride - sweep.input);
  sweep.before = odd_cell_at_end ? total / 2 : total - total / 2;
  sweep.after = total - sweep.before;
}

// An unknown extent keeps its identity where the window cannot change it.
void slide(Sweep& sweep, const WindowAxis& axis, bool same) {
  if (!known(sweep.input)) {
    sweep.output =
        axis.stride == 1 && (same || sweep.before + sweep.after + 1 == axis.reach()) ? sweep.input : 0;
    return;
  }
  const std::int64_t room = sweep.input + sweep.before + sweep.after - axis.reach();
  sweep.output = room >= 0 ? room / axis.stride + 1 : kImpossible;
}

Sweep convolution_sweep(const Linear& linear, int index, Extent input) {
  const Window& window = linear.window;
  const WindowAxis& axis = window.axes[index];
  const bool upper = window.all_pads_are(kPadSameUpper);
  const bool same = linear.kind != Linear::Kind::Deformable && (upper || window.all_pads_are(kPadSameLower));
  Sweep sweep{.input = input};
  if (window.has_positive_pad()) {
    sweep.before = axis.pad_before;
    sweep.after = axis.pad_after;
  } else if (same && known(input)) {
    pad_same(sweep, axis, upper || index == 2);
  }
  slide(sweep, axis, same);
  return sweep;
}

Sweep deconvolution_sweep(const Window& window, int index, Extent input) {
  const WindowAxis& axis = window.axes[index];
  const std::int64_t full = (input - 1) * axis.stride + axis.reach() + axis.output_pad;
  const bool sized = std::all_of(window.axes.begin(), window.axes.begin() + window.dimensions,
                                 [](const WindowAxis& a) { return a.output_size > 0; });
  Sweep sweep{.input = input};
  if (window.has_positive_pad()) {
    sweep.before = axis.pad_before;
    sweep.after = axis.pad_after;
  } else if (sized) {
    const bool upper = window.any_pad_is(kPadSameUpper);
    const std::int64_t cut = known(input) ? full - axis.output_size : 0;
    sweep.before = upper ? cut / 2 : cut - cut / 2;
    sweep.output = cut >= 0 && (upper || window.any_pad_is(kPadSameLower)) ? axis.output_size : kImpossible;
    return sweep;
  }
  sweep.output = known(input) ? positive_or_impossible(full - sweep.before - sweep.after) : 0;
  return sweep;
}

}  // namespace

Extent window_channels(const Shape& shape, int dimensions) { return dimensions == 1 ? shape.h() : shape.c(); }

Shape window_shape(int dimensions, Extent channels, const Sweeps& sweeps) {
  Shape shape{channels};
  for (int i = dimensions - 1; i >= 0; --i) shape.push(sweeps[i].output);
  return shape;
}

Sweeps convolution_sweeps(const Linear& linear, const Shape& input) {
  Sweeps sweeps;
  for (int i = 0; i < linear.window.dimensions; ++i) {
    const WindowAxis& axis = linear.window.axes[i];
    const Extent extent = spatial_extent(input, i);
    if (axis.stride <= 0 || axis.kernel <= 0 || axis.dilation <= 0) {
      sweeps[i].output = kImpossible;
    } else {
      sweeps[i] = linear.kind == Linear::Kind::Deconvolution ? deconvolution_sweep(linear.window, i, extent)
                                                             : convolution_sweep(linear, i, extent);
    }
  }
  return sweeps;
}

Pooling::Pooling(const Layer& layer)
    : window{.dimensions = layer.type == Type::Pooling1D ? 1
                           : layer.type == Type::Pooling ? 2
                                                         : 3},
      average(layer.params.integer(0) == 1),
      global(layer.params.flag(4)),
      adaptive(!global && layer.params.flag(7)),
      counts_padding(layer.params.flag(6)),
      pad_mode(layer.params.integer(5)) {
  const Params& p = layer.params;
  for (int i = 0; i < window.dimensions; ++i) {
    const int before = p.integer(3 + 10 * i, p.integer(3));
    window.axes[i] = {.kernel = p.integer(1 + 10 * i, p.integer(1)),
                      .stride = p.integer(2 + 10 * i, p.integer(2, 1)),
                      .pad_before = before,
                      .pad_after = p.integer(14 + i, before),
                      .output_size = p.integer(8 + 10 * i, p.integer(8))};
  }
}

Sweeps Pooling::sweeps(const Shape& input) const {
  Sweeps result;
  const bool same = pad_mode == kSameUpper || pad_mode == kSameLower;
  for (int i = 0; i < window.dimensions; ++i) {
    const WindowAxis& axis = window.axes[i];
    Sweep& sweep = result[i];
    sweep.input = spatial_extent(input, i);
    if (!windowed()) {
      sweep.output = global                       ? 1
                     : axis.output_size == kUnset ? sweep.input
                                                  : positive_or_impossible(axis.output_size);
      continue;
    }
    if (axis.kernel <= 0 || axis.stride <= 0) {
      sweep.output = kImpossible;
      continue;
    }
    if (pad_mode == kRoundUp || pad_mode == kRoundDown) {
      sweep.before = axis.pad_before;
      sweep.after = axis.pad_after;
    }
    if (known(sweep.input) && same) pad_same(sweep, axis, pad_mode == kSameUpper || i == 2);
    const std::int64_t tail = (sweep.input + sweep.before + sweep.after - axis.kernel) % axis.stride;
    if (known(sweep.input) && pad_mode == kRoundUp && tail != 0) sweep.after += axis.stride - tail;
    slide(sweep, axis, same);
  }
  return result;
}

bool Pooling::padding_shows() const {
  return windowed() && std::any_of(window.axes.begin(), window.axes.end(), [this](const WindowAxis& a) {
           if (pad_mode == kSameUpper || pad_mode == kSameLower) {
             return (average && a.kernel > 1) || a.pad_before != 0 || a.pad_after != 0;
           }
           const std::int64_t most =
               std::max(a.pad_before, a.pad_after + (pad_mode == kRoundUp ? a.stride - 1 : 0));
           return most >= (average && counts_padding ? 1 : a.kernel);
         });
}

bool pools_too_little(const Layer& layer, const Shape& input) {
  if (!Pooling::is_type(layer.type) || !input.complete()) return false;
  const Pooling pooling(layer);
  for (int i = 0; i < pooling.window.dimensions; ++i) {
    const WindowAxis& axis = pooling.window.axes[i];
    if (axis.stride > 1 && spatial_extent(input, i) + axis.pad_before + axis.pad_after < axis.kernel)
      return pooling.windowed() && pooling.pad_mode == Pooling::kRoundUp;
  }
  return false;
}

}  // namespace nnfold
