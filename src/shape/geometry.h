// Where layers read, as shape rules and the executor both need to know.
#pragma once

#include <optional>
#include <vector>

#include "model/linear.h"
#include "shape/shape.h"

namespace nnfold {

inline constexpr Extent kImpossible = INT32_MAX;  // A shape with this extent counts as oversized.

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

// The lower-ranked operand of a BinaryOp at the other's rank. `along_outermost` matters only for rank 1.
Shape broadcast_view(const Shape& operand, int rank, bool along_outermost);
Shape broadcast_view(const Shape& operand, const Shape& other);  // For complete shapes.

struct Range {
  std::int64_t begin = 0;
  Extent size = 0;
};

// Per axis. Nothing if the parameters do not fit the input, or the region comes from a blob's values.
std::optional<std::array<Range, 4>> crop_ranges(const Layer& layer, std::span<const Shape> bottoms);
// Per top, along the sliced axis of extent `total`.
std::optional<std::vector<Range>> slice_ranges(const Layer& layer, Extent total);
// Per axis.
std::optional<std::array<bool, 4>> reduced_axes(const Layer& layer, const Shape& input);
std::array<std::array<std::int64_t, 2>, 4> padding_amounts(const Layer& layer, int rank);
// Output axis i is input axis result[i].
std::optional<std::array<int, 4>> permutation(int order_type, int rank);
int permutation_count(int rank);
// The input as Tile sees it, and the repeats per axis of that view.
std::optional<std::pair<Shape, Shape>> tile_plan(const Layer& layer, const Shape& input);

struct Equation {
  std::vector<std::string> operands;
  std::string result;  // Empty for the trace.
};
std::optional<Equation> einsum_equation(const Layer& layer);

// Positions among the bottoms of MultiHeadAttention or SDPA.
struct AttentionBottoms {
  int key = 0, value = 0, mask = kNone, cache = kNone;
};
std::optional<AttentionBottoms> attention_bottoms(const Layer& layer);

// Both operands of a MatMul at a common rank of at least 2.
std::array<Shape, 2> matmul_views(const Shape& a, const Shape& b, bool transposed_b);

}  // namespace nnfold
