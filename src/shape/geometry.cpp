#include "shape/geometry.h"

#include "shape/expression.h"

namespace nnfold {
namespace {

Range numpy_range(Extent extent, SizeValue start, SizeValue end) {
  if (!start.is_known || !end.is_known) return {};
  const std::int64_t first = start.value == kUnset ? 0 : start.value;
  const std::int64_t last = end.value == kUnset ? 0 : end.value;
  if (!known(extent)) return {first, first == 0 && (last == 0 || last >= INT32_MAX) ? extent : 0};
  const std::int64_t begin = first >= 0 ? first : extent + first;
  return {begin, positive_or_impossible(std::min(extent, last > 0 ? last : extent + last) - begin)};
}

std::optional<std::vector<SizeValue>> crop_list(const Layer& layer, int array_id,
                                                std::span<const Shape> bottoms) {
  if (!layer.params.text(19).empty()) return evaluate_sizes(layer.params.text(array_id + 10), bottoms);
  std::vector<SizeValue> values;
  for (const std::int32_t value : layer.params.integers(array_id)) values.push_back({true, value});
  return values;
}

// The ids of a Crop's offset, size and far offset along one axis.
std::array<int, 3> crop_ids(int axis, int rank) {
  if (axis == rank - 1) return {0, 3, 6};
  if (axis == rank - 2) return {1, 4, 7};
  return axis == 0 ? std::array{2, 5, 8} : std::array{13, 14, 15};
}

Range offset_range(const Params& p, int axis, std::span<const Shape> bottoms) {
  const Shape& input = bottoms[0];
  const auto [offset_id, size_id, far_id] = crop_ids(axis, input.rank());
  const std::int64_t begin = p.integer(offset_id);
  if (bottoms.size() > 1) {
    const Shape& like = bottoms[1];
    const bool is_channel = input.rank() >= 3 && axis == 0;
    return {begin, !is_channel                   ? spatial_extent(like, input.rank() - 1 - axis)
                   : like.rank() == input.rank() ? like.c()
                                                 : input.c()};
  }
  const std::int64_t margins = begin + p.integer(far_id);
  const std::int64_t size = p.integer(size_id);
  if (!known(input[axis])) return {begin, margins == 0 && size == kUnset ? input[axis] : 0};
  const std::int64_t room = input[axis] - margins;
  return {begin, positive_or_impossible(size == kUnset ? room : std::min(size, room))};
}

}  // namespace

Shape broadcast_view(const Shape& operand, int rank, bool along_outermost) {
  Shape view = Shape::filled(rank, 1);
  const int first = operand.rank() == 1 && !along_outermost ? rank - 1 : 0;
  for (int i = 0; i < operand.rank(); ++i) view.set(first + i, operand[i]);
  return view;
}

Shape broadcast_view(const Shape& operand, const Shape& other) {
  return broadcast_view(operand, std::max(operand.rank(), other.rank()), operand[0] == other[0]);
}

std::optional<std::array<Range, 4>> crop_ranges(const Layer& layer, std::span<const Shape> bottoms) {
  const Shape& input = bottoms[0];
  const auto starts = crop_list(layer, 9, bottoms);
  const auto ends = crop_list(layer, 10, bottoms);
  const auto axes = crop_list(layer, 11, bottoms);
  if (!starts || !ends || !axes) return std::nullopt;
  const bool numpy = !starts->empty() && !ends->empty();
  std::array<Range, 4> ranges;
  for (int i = 0; i < input.rank(); ++i)
    ranges[i] = numpy ? Range{0, input[i]} : offset_range(layer.params, i, bottoms);
  const std::size_t count = !numpy ? 0 : axes->empty() ? input.rank() : axes->size();
  if (starts->size() < count || ends->size() < count) return std::nullopt;
  for (std::size_t i = 0; i < count; ++i) {
    const int axis = axes->empty()         ? static_cast<int>(i)
                     : (*axes)[i].is_known ? input.axis((*axes)[i].value)
                                           : -1;
    if (axis >= 0) ranges[axis] = numpy_range(input[axis], (*starts)[i], (*ends)[i]);
  }
  for (int i = 0; i < input.rank(); ++i) {
    if (known(input[i]) && (ranges[i].begin < 0 || ranges[i].begin + ranges[i].size > input[i]))
      return std::nullopt;
  }
  return ranges;
}

std::optional<std::vector<Range>> slice_ranges(const Layer& layer, Extent total) {
  const auto sizes = layer.params.integers(0);
  const auto indices = layer.params.integers(2);
  const auto tops = std::ssize(layer.tops);
  if (indices.empty() ? std::ssize(sizes) < tops : std::ssize(indices) < tops - 1) return std::nullopt;
  std::vector<Range> ranges;
  std::int64_t at = 0;
  for (std::int64_t i = 0; i < tops; ++i) {
    const bool stated = indices.empty() && sizes[i] != kUnset;
    std::int64_t size = stated ? sizes[i] : 0;
    if (!stated && known(total)) {
      size = indices.empty() || i + 1 == tops ? (total - at) / (tops - i)
                                              : (indices[i] < 0 ? total : 0) + indices[i] - at;
    }
    if ((size <= 0 && (stated || known(total))) || (known(total) && at + size > total)) return std::nullopt;
    ranges.push_back({at, size});
    at += size;
  }
  return ranges;
}

std::optional<std::array<bool, 4>> reduced_axes(const Layer& layer, const Shape& input) {
  if (layer.params.flag(1, true) || input.rank() == 1) return std::array{true, true, true, true};
  std::array<bool, 4> reduced{};
  for (const std::int32_t number : layer.params.integers(3)) {
    if (number < -input.rank() || number >= Shape::kMostAxes) return std::nullopt;
    reduced[number < 0 ? number + input.rank() : number] = true;  // ncnn ignores an axis beyond the rank.
  }
  return reduced;
}

std::array<std::array<std::int64_t, 2>, 4> padding_amounts(const Layer& layer, int rank) {
  constexpr std::array kFirstIds{2, 0, 7};  // left, top, front
  std::array<std::array<std::int64_t, 2>, 4> amounts{};
  for (int i = 0; i < std::min(rank, 3); ++i) {
    amounts[rank - 1 - i] = {layer.params.integer(kFirstIds[i]), layer.params.integer(kFirstIds[i] + 1)};
  }
  return amounts;
}

int permutation_count(int rank) { return std::array{1, 1, 2, 6, 24}[rank]; }

// ncnn's order types count the permutations in lexicographic order, outermost axis first.
std::optional<std::array<int, 4>> permutation(int order_type, int rank) {
  std::array order{0, 1, 2, 3};
  if (rank == 1) return order;
  if (order_type < 0 || order_type >= permutation_count(rank)) return std::nullopt;
  for (int i = 0; i < order_type; ++i)
    std::next_permutation(order.begin(), order.begin() + std::min(rank, 4));
  return order;
}

std::optional<std::pair<Shape, Shape>> tile_plan(const Layer& layer, const Shape& input) {
  const auto list = layer.params.integers(2);
  if (list.size() > Shape::kMostAxes) return std::nullopt;
  const int rank = std::max(input.rank(), static_cast<int>(list.size()));
  Shape repeats = Shape::filled(rank, 1);
  for (std::size_t i = 0; i < list.size(); ++i)
    repeats.set(static_cast<int>(rank - list.size() + i), list[i]);
  const int axis = rank == 1 ? 0 : layer.params.integer(0);
  if (list.empty() && axis >= 0 && axis < rank) repeats.set(axis, layer.params.integer(1, 1));
  if (!repeats.complete()) return std::nullopt;
  return std::pair(Shape::of(rank, input.w(), input.h(), input.d(), input.c()), repeats);
}

std::optional<Equation> einsum_equation(const Layer& layer) {
  std::string text;
  for (const std::int32_t code : layer.params.integers(0)) text += static_cast<char>(code);
  if (text == "ii") return Equation{{"ii"}, ""};
  const std::size_t arrow = text.find("->");
  if (arrow == std::string::npos) return std::nullopt;
  Equation equation{{""}, text.substr(arrow + 2)};
  for (const char c : text.substr(0, arrow)) {
    if (c != ',' && (c < 'i' || c > 'x')) return std::nullopt;
    if (c == ',') equation.operands.emplace_back();
    if (c != ',') equation.operands.back() += c;
  }
  // ncnn only counts the letters of the result.
  if (equation.result.empty() || equation.result.size() > Shape::kMostAxes) return std::nullopt;
  equation.result = std::string("ijkl", equation.result.size());
  return equation;
}

std::optional<AttentionBottoms> attention_bottoms(const Layer& layer) {
  const bool masked = layer.params.flag(5);
  const bool cached = layer.params.flag(7);
  const int sequences = static_cast<int>(layer.bottoms.size()) - (masked ? 1 : 0) - (cached ? 2 : 0);
  if (sequences < (layer.type == Type::SDPA ? 3 : 1) || sequences > 3 ||
      layer.tops.size() != (cached ? 3U : 1U))
    return std::nullopt;
  return AttentionBottoms{.key = std::min(1, sequences - 1),
                          .value = sequences - 1,
                          .mask = masked ? sequences : kNone,
                          .cache = cached ? sequences + (masked ? 1 : 0) : kNone};
}

std::array<Shape, 2> matmul_views(const Shape& a, const Shape& b, bool transposed_b) {
  std::array views{a.rank() == 1 ? Shape{1, a.w()} : a, b.rank() > 1   ? b
                                                        : transposed_b ? Shape{1, b.w()}
                                                                       : Shape{b.w(), 1}};
  const int rank = std::max(views[0].rank(), views[1].rank());
  for (Shape& view : views) {
    Shape raised = Shape::filled(rank - view.rank(), 1);
    for (int i = 0; i < view.rank(); ++i) raised.push(view[i]);
    view = raised;
  }
  return views;
}

}  // namespace nnfold
