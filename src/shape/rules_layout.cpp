// Shape rules of the layers that move values about.
#include "shape/expression.h"
#include "shape/rule_context.h"

namespace nnfold {
namespace {

// What is left of the input's size for the one axis of a Reshape that says -1.
Extent remaining_extent(Shape input, const Shape& target, int open_axis) {
  std::int64_t taken = 1;
  for (int i = 0; i < target.rank(); ++i) {
    if (i == open_axis) continue;
    int twin = 0;
    while (twin < input.rank() && !surely_equal(input[twin], target[i])) ++twin;
    if (twin < input.rank()) {
      input.set(twin, 1);
    } else if (known(target[i])) {
      taken = times(taken, target[i]);
    } else {
      return 0;
    }
  }
  Extent total = 1;
  for (int i = 0; i < input.rank(); ++i) total = times(total, input[i]);
  if (input.complete()) total = input.count();
  return known(total) && total % taken != 0 ? kImpossible : divided(total, taken);
}

std::optional<std::vector<SizeValue>> reshape_sizes(const RuleContext& c) {
  if (!c.p.text(6).empty()) return evaluate_sizes(c.p.text(6), c.in);
  std::vector<SizeValue> sizes;
  for (const int id : {0, 1, 2, 11}) {
    if (c.p.integer(id, kUnset) == kUnset) break;
    sizes.push_back({true, c.p.integer(id)});
  }
  if (sizes.size() == 4) std::swap(sizes[2], sizes[3]);
  return sizes;
}

Extent scaled_extent(Extent extent, float scale) {
  if (!known(extent)) return scale == 1 ? extent : 0;
  const float scaled = static_cast<float>(extent) * scale;
  return scaled >= 1 && scaled < 0x1p31F ? static_cast<Extent>(scaled) : kImpossible;
}

Extent stated_extent(const SizeValue& size) {
  return size.is_known && size.value <= 0 ? kImpossible : size.value;
}

}  // namespace

bool reshape_rule(RuleContext& c) {
  constexpr int kNoBatchAxis = 233;
  if (c.p.integer(12, kNoBatchAxis) != kNoBatchAxis || c.p.integer(13, kNoBatchAxis) != kNoBatchAxis)
    return c.yield_anything();
  const auto sizes = reshape_sizes(c);
  if (!sizes || sizes->empty() || sizes->size() > Shape::kMostAxes) return false;
  Shape& input = c.in[0];
  const auto rank = static_cast<int>(sizes->size());
  Shape target = Shape::of(rank, input.w(), input.h(), input.d(), input.c());  // What 0 copies.
  int open_axis = kNone;
  for (int axis = 0; axis < rank; ++axis) {
    const SizeValue& size = (*sizes)[rank - 1 - axis];
    if (size.is_known && size.value == -1 && open_axis == kNone) {
      open_axis = axis;
    } else if (!size.is_known || size.value != 0) {
      target.set(axis, stated_extent(size));
    }
  }
  if (open_axis != kNone) return c.yield(target.with(open_axis, remaining_extent(input, target, open_axis)));
  return (!target.complete() || force_count(input, target.count())) && c.yield(target);
}

bool flatten_rule(RuleContext& c) { return c.yield({remaining_extent(c.in[0], Shape{0}, 0)}); }

bool squeeze_rule(RuleContext& c) {
  const Shape& input = c.in[0];
  const auto axes = c.p.integers(3);
  const Shape flags =
      Shape::of(input.rank(), c.p.integer(0), c.p.integer(1), c.p.integer(11), c.p.integer(2));
  Shape result;
  for (int i = 0; i < input.rank(); ++i) {
    const bool named = axes.empty()
                           ? flags[i] != 0
                           : std::any_of(axes.begin(), axes.end(), [&](int a) { return input.axis(a) == i; });
    if (!named || !c.happen_to_match(input[i], 1)) result.push(input[i]);
  }
  return c.yield(result.rank() > 0 ? result : Shape{1});
}

bool expand_dims_rule(RuleContext& c) {
  const auto axes = c.p.integers(3);
  const std::int64_t rank = c.in[0].rank() + std::ssize(axes);
  if (rank > Shape::kMostAxes) return c.yield(c.in[0]);
  Shape result = Shape::filled(static_cast<int>(rank), 0);
  for (const int number : axes) {
    const int axis = result.axis(number);
    if (axis < 0 || result[axis] == 1) return c.yield_anything();
    result.set(axis, 1);
  }
  for (int i = 0, next = 0; i < rank; ++i) {
    if (result[i] == 0) result.set(i, c.in[0][next++]);
  }
  return c.yield(result);
}

bool permute_rule(RuleContext& c) {
  const auto order = permutation(c.p.integer(0), c.in[0].rank());
  if (!order) return false;
  Shape result;
  for (int i = 0; i < c.in[0].rank(); ++i) result.push(c.in[0][(*order)[i]]);
  return c.yield(result);
}

bool concat_rule(RuleContext& c) {
  Shape result = c.in[0];
  const int axis = result.rank() == 1 ? 0 : result.axis(c.p.integer(0));
  if (axis < 0) return false;
  for (Shape& part : c.in.subspan(1)) {
    if (part.rank() != result.rank()) return false;
    for (int i = 0; i < part.rank(); ++i) {
      if (i != axis && !(force(result, i, part[i]) && force(part, i, result[i]))) return false;
    }
    result.set(axis, known(part[axis]) ? plus(result[axis], part[axis]) : 0);
  }
  return c.yield(result);
}

bool slice_rule(RuleContext& c) {
  const int axis = c.in[0].rank() == 1 ? 0 : c.in[0].axis(c.p.integer(1));
  const auto ranges = axis >= 0 ? slice_ranges(c.layer, c.in[0][axis]) : std::nullopt;
  if (!ranges) return false;
  for (const Range& range : *ranges) c.yield(c.in[0].with(axis, range.size));
  return true;
}

bool crop_rule(RuleContext& c) {
  if (c.in.size() > 1 && c.p.integer(0) == kUnset && c.p.text(19).empty())
    return c.yield(Shape::filled(c.in[0].rank(), 0));
  const auto ranges = crop_ranges(c.layer, c.in);
  if (!ranges) return false;
  Shape result;
  for (int i = 0; i < c.in[0].rank(); ++i) result.push((*ranges)[i].size);
  return c.yield(result);
}

bool padding_rule(RuleContext& c) {
  Shape result = c.in[0];
  const auto amounts = padding_amounts(c.layer, result.rank());
  for (int i = 0; i < result.rank(); ++i) {
    const auto [before, after] = amounts[i];
    if (before < 0 || after < 0) return c.yield_anything();
    if (c.p.integer(4) == 2 && known(result[i]) && std::max(before, after) >= result[i]) return false;
    result.set(i, plus(result[i], before + after));
  }
  return (c.layer.tensors.empty() || result.c() <= c.layer.tensors[0].count) && c.yield(result);
}

bool interp_rule(RuleContext& c) {
  const Shape& input = c.in[0];
  if (input.rank() == 4) return false;
  Extent w = stated_extent({true, c.p.integer(4)});
  Extent h = stated_extent({true, c.p.integer(3)});
  if (!c.p.text(9).empty()) {
    const auto sizes = evaluate_sizes(c.p.text(9), c.in);
    if (!sizes || sizes->empty() || sizes->size() > 2) return false;
    w = stated_extent(sizes->front());
    h = sizes->size() == 2 ? stated_extent(sizes->back()) : input.h();
  } else if (c.p.integer(5) == 1) {
    if (c.in.size() < 2) return false;
    w = c.in[1].w();
    h = c.in[1].h();
  } else if (!c.p.flag(3) || !c.p.flag(4)) {
    w = scaled_extent(input.rank() == 1 ? 1 : input.w(), c.p.real(2, 1));
    h = scaled_extent(input.h(), c.p.real(1, 1));
  }
  return c.yield(input.rank() == 2 ? Shape{input[0], w} : Shape{input[0], h, w});
}

bool tile_rule(RuleContext& c) {
  const auto plan = tile_plan(c.layer, c.in[0]);
  if (!plan) return false;
  Shape result;
  for (int i = 0; i < plan->first.rank(); ++i) result.push(times(plan->first[i], plan->second[i]));
  return c.yield(result);
}

bool block_shuffle_rule(RuleContext& c) {
  const Shape& x = c.in[0];
  const std::int64_t factor = c.p.integer(0, 1);
  if (factor <= 0 || x.rank() == 4) return false;
  if (c.layer.type == Type::Reorg)
    return c.yield({times(x.c(), factor * factor), divided(x.h(), factor), divided(x.w(), factor)});
  return c.yield({divided(x.c(), factor * factor), times(x.h(), factor), times(x.w(), factor)});
}

bool fold_rule(RuleContext& c) {
  const Linear linear{.window = convolution_window(c.p, 2)};
  const Shape kernel{linear.window.axes[1].kernel, linear.window.axes[0].kernel};
  if (!kernel.complete()) return false;
  if (c.layer.type == Type::Fold) {
    return c.yield({divided(c.in[0].h(), kernel.count()),
                    stated_extent({true, c.p.integer(21, c.p.integer(20))}),
                    stated_extent({true, c.p.integer(20)})});
  }
  const Sweeps sweeps = convolution_sweeps(linear, c.in[0]);
  return c.yield({times(c.in[0].c(), kernel.count()), times(sweeps[0].output, sweeps[1].output)});
}

bool grid_sample_rule(RuleContext& c) {
  const Shape& grid = c.in[1];
  if (c.in[0].rank() < 3 || grid.rank() != c.in[0].rank()) return false;
  Shape result{c.in[0].c()};
  const int first = c.p.flag(3) ? 1 : 0;  // The coordinates are the outermost axis, or else the innermost.
  for (int i = 0; i < grid.rank() - 1; ++i) result.push(grid[first + i]);
  return c.yield(result);
}

bool diag_rule(RuleContext& c) {
  const Shape& x = c.in[0];
  const std::int64_t diagonal = c.p.integer(0);
  if (x.rank() == 1) return c.yield(Shape::filled(2, plus(x.w(), std::abs(diagonal))));
  if (x.rank() != 2) return false;
  if (!x.complete()) return c.yield({0});
  return c.yield({stated_extent({true, std::min(x.w() - std::max<std::int64_t>(diagonal, 0),
                                                x.h() + std::min<std::int64_t>(diagonal, 0))})});
}

}  // namespace nnfold
