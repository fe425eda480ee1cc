// Shape rules of the layers that compute.
#include "shape/rule_context.h"

namespace nnfold {
namespace {

bool unify(Shape& a, int axis_a, Shape& b, int axis_b) {
  return force(a, axis_a, b[axis_b]) && force(b, axis_b, a[axis_a]);
}

Extent broadcast_extent(Extent a, Extent b) {
  if (a == 1 || b == 1 || a == b) return a == 1 ? b : a;
  if (known(a) && known(b)) return kImpossible;
  return known(a) ? a : known(b) ? b : 0;
}

bool force_channels(Shape& shape, int dimensions, Extent channels) {
  const bool has_axis = shape.rank() >= std::min(dimensions, 2) + 1;
  return has_axis ? force(shape, 0, channels) : channels == 1 || !known(channels);
}

// Kernel and outputs come from the blob: [out][in / group][kernel], or [in][out / group][kernel] for a
// deconvolution.
bool dynamic_convolution_rule(RuleContext& c, Linear linear) {
  const int dimensions = linear.window.dimensions;
  if (c.in.size() != (linear.has_bias ? 3U : 2U) || c.in[1].rank() != dimensions + 2 || linear.groups <= 0)
    return false;
  const Shape& weights = c.in[1];
  const bool deconvolution = linear.kind == Linear::Kind::Deconvolution;
  const Extent outputs = deconvolution ? times(weights[1], linear.groups) : weights[0];
  if (!force_channels(c.in[0], dimensions, deconvolution ? weights[0] : times(weights[1], linear.groups)))
    return false;
  if (!weights.complete()) return c.yield(Shape::filled(dimensions + 1, 0).with(0, outputs));
  if (weights[0] % linear.groups != 0 || (linear.has_bias && !force_count(c.in[2], outputs))) return false;
  for (int i = 0; i < dimensions; ++i) linear.window.axes[i].kernel = weights[dimensions + 1 - i];
  return c.yield(window_shape(dimensions, outputs, convolution_sweeps(linear, c.in[0])));
}

// Offsets and masks have one plane of the output's size per value.
bool force_deformation(RuleContext& c, const Linear& linear, const Shape& output) {
  for (std::size_t i = 1; i < c.in.size(); ++i) {
    Shape& planes = c.in[i];
    if (planes.rank() != 3 || !force(planes, 0, linear.window.taps() * (i == 1 ? 2 : 1)) ||
        !force(planes, 1, output[1]) || !force(planes, 2, output[2])) {
      return false;
    }
  }
  return true;
}

// The rows and columns of a Gemm operand, which is its first and last axis at any rank.
struct GemmOperand {
  Extent outer = 0, depth = 0;
  Shape* shape = nullptr;
  int depth_axis = kNone;

  [[nodiscard]] bool force_depth(Extent k) const {
    return shape == nullptr || depth_axis == kNone ? !known(k) || !known(depth) || depth == k
                                                   : force(*shape, depth_axis, k);
  }
};

GemmOperand gemm_operand(Shape& shape, bool depth_is_width) {
  const Extent rows = shape.rank() == 1 ? 1 : shape[0];
  if (depth_is_width) return {rows, shape.w(), &shape, shape.rank() - 1};
  return {shape.w(), rows, &shape, shape.rank() == 1 ? kNone : 0};
}

bool fits_mask(const Shape& mask, Extent rows, Extent columns, Extent heads) {
  const Shape plane{mask.h(), mask.w()};
  return mask.rank() <= 3 && plane.may_equal({rows, columns}) &&
         (mask.c() == 1 || Shape{mask.c()}.may_equal({heads}));
}

Extent sum_of(Extent a, Extent b) { return known(a) && known(b) ? a + b : 0; }

}  // namespace

bool convolution_rule(RuleContext& c) {
  const Linear linear = *describe_linear(c.layer);
  const int dimensions = linear.window.dimensions;
  Shape& input = c.in[0];
  if (input.rank() > dimensions + 1) return false;
  if (linear.dynamic) return dynamic_convolution_rule(c, linear);
  if (c.layer.type == Type::Convolution && input.rank() == 1 && linear.window.taps() == 1) {
    if (linear.int8_term != 0) return c.yield_anything();  // ncnn's int8 code misreads a vector.
    return force(input, 0, linear.inputs()) && c.yield({linear.outputs});
  }
  if (!force_channels(input, dimensions, linear.inputs())) return false;
  const Shape output = window_shape(dimensions, linear.outputs, convolution_sweeps(linear, input));
  return (linear.kind != Linear::Kind::Deformable || force_deformation(c, linear, output)) && c.yield(output);
}

bool inner_product_rule(RuleContext& c) {
  const Linear linear = *describe_linear(c.layer);
  Shape& input = c.in[0];
  if (input.rank() == 2 && c.happen_to_match(input.w(), linear.row_length)) {
    return force_width(input, linear.row_length) && c.yield({input.h(), linear.outputs});
  }
  return force_count(input, linear.row_length) && c.yield({linear.outputs});
}

bool gemm_rule(RuleContext& c) {
  const GemmParams g(c.p);
  const auto operands = static_cast<std::size_t>(g.dynamic_operands());
  if (c.in.size() < operands) return false;
  for (Shape& operand : c.in.first(operands)) {
    if (operand.rank() == 4) return false;
    // ncnn would read only the first row of each channel.
    if (operand.rank() == 3 && !force(operand, 1, 1)) return c.yield_anything();
  }
  GemmOperand a = g.constant_a ? GemmOperand{g.m, g.k} : gemm_operand(c.in[0], !g.transpose_a);
  GemmOperand b = g.constant_b ? GemmOperand{g.n, g.k} : gemm_operand(c.in[operands - 1], g.transpose_b);
  if (!a.force_depth(b.depth) || !b.force_depth(a.depth)) return false;
  if (g.stores_c()) {
    const bool uses_m = g.bias_layout != GemmParams::kOneValue && g.bias_layout != GemmParams::kPerColumn;
    if (uses_m && !known(a.outer)) a.outer = g.m;
    if (g.bias_layout >= GemmParams::kFull && !known(b.outer)) b.outer = g.n;
    if ((uses_m && a.outer != g.m) || (g.bias_layout >= GemmParams::kFull && b.outer != g.n)) return false;
  }
  const Extent rows = g.transpose_output ? b.outer : a.outer;
  const Extent columns = g.transpose_output ? a.outer : b.outer;
  return c.yield(g.output_n1m ? Shape{rows, 1, columns} : Shape{rows, columns});
}

bool matmul_rule(RuleContext& c) {
  const bool transposed = c.p.flag(0);
  Shape& right = c.in[1];
  if (!unify(c.in[0], c.in[0].rank() - 1, right,
             transposed || right.rank() == 1 ? right.rank() - 1 : right.rank() - 2))
    return false;
  const auto [a, b] = matmul_views(c.in[0], right, transposed);
  Shape result;
  for (int i = 0; i < a.rank() - 2; ++i) result.push(broadcast_extent(a[i], b[i]));
  if (c.in[0].rank() > 1) result.push(a.h());
  if (right.rank() > 1) result.push(transposed ? b.h() : b.w());
  return c.yield(result.rank() > 0 ? result : Shape{1});
}

bool einsum_rule(RuleContext& c) {
  const auto equation = einsum_equation(c.layer);
  if (!equation || equation->operands.size() != c.in.size()) return false;
  std::array<Extent, 16> extents{};
  extents.fill(kImpossible);
  for (std::size_t b = 0; b < c.in.size(); ++b) {
    if (std::ssize(equation->operands[b]) != c.in[b].rank()) return false;
    for (int axis = 0; axis < c.in[b].rank(); ++axis) {
      Extent& extent = extents[equation->operands[b][axis] - 'i'];
      if (extent != kImpossible && !force(c.in[b], axis, extent)) return false;
      extent = c.in[b][axis];
    }
  }
  Shape result;
  for (const char letter : equation->result) result.push(extents[letter - 'i']);
  return c.yield(result.rank() > 0 ? result : Shape{1});
}

bool binary_rule(RuleContext& c) {
  if (c.p.flag(1)) return c.yield(c.in[0]);
  if (c.in.size() != 2) return false;
  const bool first_is_lower = c.in[0].rank() < c.in[1].rank();
  const Shape& low = c.in[first_is_lower ? 0 : 1];
  Shape result = c.in[first_is_lower ? 1 : 0];
  const bool is_vector = low.rank() == 1 && result.rank() > 1 && low[0] != 1;
  const bool along_outermost = is_vector && c.happen_to_match(low[0], result[0]);
  if (along_outermost && !force(c.in[first_is_lower ? 1 : 0], 0, low[0])) return false;
  const Shape view = broadcast_view(low, result.rank(), along_outermost);
  for (int i = 0; i < result.rank(); ++i) result.set(i, broadcast_extent(result[i], view[i]));
  return c.yield(result);
}

bool eltwise_rule(RuleContext& c) {
  const std::size_t coefficients = c.p.integers(1).size();
  if (c.p.integer(0) == 1 && coefficients > 0 && coefficients < c.in.size()) return false;
  for (Shape& other : c.in.subspan(1)) {
    if (other.rank() != c.in[0].rank()) return false;
    for (int i = 0; i < other.rank(); ++i) {
      if (!unify(c.in[0], i, other, i)) return false;
    }
  }
  return c.yield(c.in[0]);
}

// Values beyond the blob's channels do no harm in ncnn; too few are read out of bounds.
bool per_channel_rule(RuleContext& c) {
  const Type type = c.layer.type;
  Shape& input = c.in[0];
  std::int64_t channels = channel_count(c.layer);
  if (type == Type::Scale && c.layer.tensors.empty()) {
    if (c.in.size() != 2 || c.p.flag(1)) return false;
    channels = c.in[1].count();
  }
  if (type == Type::GroupNorm) {
    const int groups = c.p.integer(0, 1);
    return channels > 0 && groups > 0 && channels % groups == 0 && force(input, 0, channels) &&
           c.yield(input);
  }
  const bool needs_planes = type == Type::Bias || type == Type::InstanceNorm || type == Type::Normalize;
  if (channels > 0 && (input.rank() >= 3 || !needs_planes)) {
    if (!known(input[0])) input.set(0, channels);
    if (input[0] > channels) return false;
  }
  return c.yield(input);
}

bool row_norm_rule(RuleContext& c) {
  Shape& input = c.in[0];
  if (c.layer.tensors.empty()) return c.yield(input);
  const std::int64_t size = c.layer.tensors[0].count;
  if (input.rank() <= 2) return force_width(input, size) && c.yield(input);
  const bool fits = !input.complete() || size == input.w() || size == input.w() * input.h() ||
                    size == input.count(1, input.rank());
  return fits && c.yield(input);
}

bool pooling_rule(RuleContext& c) {
  const Pooling pooling(c.layer);
  const int dimensions = pooling.window.dimensions;
  const Extent channels = window_channels(c.in[0], dimensions);
  if (c.in[0].rank() != dimensions + 1) return c.yield_anything();  // ncnn's back ends disagree.
  return c.yield(pooling.global ? Shape{channels}
                                : window_shape(dimensions, channels, pooling.sweeps(c.in[0])));
}

bool reduction_rule(RuleContext& c) {
  const auto reduced = reduced_axes(c.layer, c.in[0]);
  if (!reduced) return false;
  Shape result;
  for (int i = 0; i < c.in[0].rank(); ++i) {
    if (!(*reduced)[i] || c.p.flag(4)) result.push((*reduced)[i] ? 1 : c.in[0][i]);
  }
  return c.yield(result.rank() > 0 ? result : Shape{1});
}

bool recurrent_rule(RuleContext& c) {
  const Extent directions = c.p.integer(2) == 2 ? 2 : 1;
  const std::array<Extent, 2> state_widths{c.p.integer(0),
                                           c.layer.type == Type::LSTM ? c.p.integer(3, c.p.integer(0)) : 0};
  if (c.in[0].rank() > 2 || !force_width(c.in[0], c.layer.tensors[0].row_length)) return false;
  if (c.layer.type == Type::LSTM && (c.in.size() == 2 || c.layer.tops.size() == 2)) return false;
  c.yield({c.in[0].h(), state_widths[0] * directions});
  for (std::size_t i = 1; i < c.in.size(); ++i) {
    if (c.in[i].rank() > 2 || !force_width(c.in[i], state_widths[i - 1]) ||
        !force_count(c.in[i], directions * state_widths[i - 1]))
      return false;
  }
  for (std::size_t i = 1; i < c.layer.tops.size(); ++i)
    c.yield(i < c.in.size() ? c.in[i] : Shape{directions, state_widths[i - 1]});
  return true;
}

bool attention_rule(RuleContext& c) {
  const auto at = attention_bottoms(c.layer);
  if (!at) return false;
  const int embed = c.p.integer(0);
  const std::array<std::pair<int, Extent>, 3> widths{
      {{0, c.p.integer(2) / embed}, {at->key, c.p.integer(3, embed)}, {at->value, c.p.integer(4, embed)}}};
  for (const auto& [index, width] : widths) {
    if (c.in[index].rank() > 2 || !force_width(c.in[index], width)) return false;
  }
  if (!Shape{c.in[at->key].h()}.may_equal({c.in[at->value].h()})) return false;
  Extent keys = c.in[at->key].h();
  if (at->cache != kNone) {
    Shape& past = c.in[at->cache];
    if (past.rank() != 2 || !force(past, 0, embed) || !past.may_equal(c.in[at->cache + 1])) return false;
    keys = at->key == 0 ? sum_of(past.w(), keys) : past.w();
  }
  if (at->mask != kNone && !fits_mask(c.in[at->mask], c.in[0].h(), keys, c.p.integer(1, 1))) return false;
  c.yield({c.in[0].h(), widths[0].second});
  return at->cache == kNone || (c.yield({embed, keys}) && c.yield({embed, keys}));
}

bool sdpa_rule(RuleContext& c) {
  const auto at = attention_bottoms(c.layer);
  if (!at) return false;
  Shape &query = c.in[0], &key = c.in[1], &value = c.in[2];
  if (query.rank() != 3 || key.rank() != 3 || value.rank() != 3) return c.yield_anything();
  if (!unify(query, 2, key, 2) || !unify(key, 0, value, 0) || !unify(key, 1, value, 1)) return false;
  if (known(query.c()) && known(key.c()) && query.c() % key.c() != 0) return false;
  c.yield({query.c(), query.h(), value.w()});
  if (at->cache == kNone)
    return at->mask == kNone || fits_mask(c.in[at->mask], query.h(), key.h(), query.c());

  // An app starts with empty caches, which no shape describes.
  const Shape& past = c.in[at->cache];
  if (past.rank() != 3 || !past.may_equal(key.with(1, 0)) ||
      !c.in[at->cache + 1].may_equal(value.with(1, past.h())))
    return false;
  const Extent keys = sum_of(past.h(), key.h());
  return (at->mask == kNone || fits_mask(c.in[at->mask], query.h(), keys, query.c())) &&
         c.yield(key.with(1, keys)) && c.yield(value.with(1, keys));
}

bool rotary_rule(RuleContext& c) {
  for (const Shape& table : c.in.subspan(1)) {
    if (table.complete() && c.in[0].complete() && (table.w() < c.in[0].w() / 2 || table.h() < c.in[0].h()))
      return false;
  }
  return c.in[0].rank() <= 3 && c.yield(c.in[0]);
}

bool prior_box_rule(RuleContext& c) {
  const auto smallest = std::ssize(c.p.integers(0));
  const auto largest = std::ssize(c.p.integers(1));
  const auto ratios = std::ssize(c.p.integers(2));
  const Extent cells = times(c.in[0].w(), c.in[0].h());
  const bool sized_by_image = c.p.integer(9) == kUnset || c.p.integer(10) == kUnset;
  if (smallest == 0 || (largest > 0 && largest < smallest)) return false;
  if (c.in.size() == 1 && c.p.integer(9) == kUnset && c.p.integer(10) == kUnset && largest == 0) {
    return ratios > 0 && c.yield({times(cells, 4 * (smallest - 1 + ratios))});
  }
  const std::int64_t priors = smallest * (1 + ratios * (c.p.flag(7, true) ? 2 : 1)) + largest;
  return (c.in.size() == 2 || !sized_by_image) && c.yield({2, times(cells, 4 * priors)});
}

bool spectrogram_rule(RuleContext& c) {
  const std::int64_t fft = c.p.integer(0);
  const std::int64_t hop = c.p.integer(2, c.p.integer(0) / 4);
  if (fft <= 0 || hop <= 0) return false;
  const Extent padded = plus(c.in[0].w(), c.p.integer(5, 1) == 1 ? fft / 2 * 2 : 0);
  const Extent frames = !known(padded) ? 0 : padded < fft ? kImpossible : (padded - fft) / hop + 1;
  const Extent frequencies = c.p.flag(8, true) ? fft / 2 + 1 : fft;
  return c.yield(c.p.integer(1) == 0 ? Shape{frequencies, frames, 2} : Shape{frequencies, frames});
}

bool inverse_spectrogram_rule(RuleContext& c) {
  const std::int64_t fft = c.p.integer(0);
  const std::int64_t hop = c.p.integer(2, c.p.integer(0) / 4);
  const Extent samples = plus(times(c.in[0].h(), hop), (c.p.flag(5, true) ? fft % 2 : fft) - hop);
  return fft > 0 && hop > 0 && c.yield(c.p.integer(1) == 0 ? Shape{samples, 2} : Shape{samples});
}

}  // namespace nnfold
