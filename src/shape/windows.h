// Where the windows of convolutions and pooling lie.
#pragma once

#include "model/linear.h"
#include "shape/shape.h"

namespace nnfold {

inline constexpr Extent kImpossible = INT32_MAX;  // A shape with this extent counts as oversized.

inline Extent positive_or_impossible(std::int64_t extent) { return extent > 0 ? extent : kImpossible; }
// Axis 0 is w, 1 is h and 2 is d.
inline Extent spatial_extent(const Shape& shape, int axis) {
  return axis == 0 ? shape.w() : axis == 1 ? shape.h() : shape.d();
}

// One spatial axis of a sliding window on a given input.
struct Sweep {
  Extent input = 1;
  Extent output = 1;
  // The padding before the input, or what a deconvolution crops before its output.
  std::int64_t before = 0;
  std::int64_t after = 0;
};
using Sweeps = std::array<Sweep, 3>;  // w, h, d

// A blob as a window of that many dimensions sees it.
Extent window_channels(const Shape& shape, int dimensions);
Shape window_shape(int dimensions, Extent channels, const Sweeps& sweeps);
Sweeps convolution_sweeps(const Linear& linear, const Shape& input);

struct Pooling {
  enum PadMode : int { kRoundUp, kRoundDown, kSameUpper, kSameLower };

  explicit Pooling(const Layer& layer);
  static bool is_type(Type type) {
    return type == Type::Pooling || type == Type::Pooling1D || type == Type::Pooling3D;
  }

  [[nodiscard]] Sweeps sweeps(const Shape& input) const;
  [[nodiscard]] bool windowed() const { return !global && !adaptive; }
  // Whether, at some input size that holds the window, padding is counted or is all that a window covers.
  [[nodiscard]] bool padding_shows() const;

  Window window;
  bool average, global, adaptive, counts_padding;
  int pad_mode;
};

// Whether the layer pools an input that is smaller than its window. When it rounds up, ncnn then adds outputs
// that cover only padding.
bool pools_too_little(const Layer& layer, const Shape& input);

}  // namespace nnfold
