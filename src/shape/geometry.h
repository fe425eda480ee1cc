// Where layers read, as shape rules and the executor both need to know.
#pragma once

#include <optional>
#include <vector>

#include "shape/windows.h"

namespace nnfold {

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
