// a * conv1(x) + b * conv2(x) = conv(x), if the kernel of conv2 lies within that of conv1. x itself, or an
// affine function of it, counts as a 1x1 convolution. This rewrite reads the weights.
#include <cmath>
#include <numeric>

#include "kernels/dispatch.h"
#include "model/activation.h"
#include "passes/linear_edit.h"
#include "passes/sum.h"

namespace nnfold {
namespace {

constexpr std::int64_t kMostMergedWeights = 1 << 24;  // They are held in memory.
constexpr std::size_t kMostTerms = 8;

struct Branch {
  LayerId layer = kNone;  // kNone for the bare input.
  BlobId input = kNone;
  std::optional<Linear> linear;  // Nothing for an identity.
  Affine affine;
};

Branch describe_branch(const Graph& graph, BlobId term) {
  const LayerId id = graph.private_producer(term);
  if (id == kNone) return {.input = term};
  const Layer& layer = graph[id];
  if (const auto linear = describe_linear(layer)) {
    const bool plain =
        linear->kind == Linear::Kind::Convolution && !linear->dynamic && linear->int8_term == 0 &&
        layer.tensors[0].is_float() && layer.tensors[0].count <= kMostMergedWeights &&
        fused_activation(layer).code == Activation::None && layer.params.real(kPadValueId) == 0;
    return plain ? Branch{id, layer.bottoms[0], linear} : Branch{};
  }
  AffineLayer described = describe_affine(graph, layer);
  return described ? Branch{id, described.input, std::nullopt, std::move(described.affine)} : Branch{};
}

// For each tap of the small kernel, the tap of the large one that reads the same input; empty if there is
// none.
std::vector<std::int64_t> embedded_taps(const Window& large, const Window& small) {
  std::vector<std::int64_t> taps{0};
  for (int i = large.dimensions - 1; i >= 0; --i) {
    const WindowAxis &outer = large.axes[i], &inner = small.axes[i];
    const bool same_outputs =
        outer.stride == inner.stride && outer.reach() - outer.pad_before - outer.pad_after ==
                                            inner.reach() - inner.pad_before - inner.pad_after;
    if (!same_outputs || std::min({outer.pad_before, outer.pad_after, inner.pad_before, inner.pad_after}) < 0)
      return {};
    std::vector<std::int64_t> wider;
    for (const std::int64_t tap : taps) {
      for (std::int64_t k = 0; k < inner.kernel; ++k) {
        const std::int64_t at = k * inner.dilation + outer.pad_before - inner.pad_before;
        if (at < 0 || at >= outer.reach() || at % outer.dilation != 0) return {};
        wider.push_back(tap * outer.kernel + at / outer.dilation);
      }
    }
    taps = std::move(wider);
  }
  return taps;
}

struct Dense {
  std::vector<double> weights, bias;
};

Dense dense_of(Layer layer, double factor) {
  settle_input_shifts(layer, {kernels::supported().back(), 1});
  Dense dense{layer.tensors[0].values(), *channel_bias(layer, *describe_linear(layer))};
  for (std::vector<double>* values : {&dense.weights, &dense.bias}) {
    for (double& value : *values) value *= factor;
  }
  return dense;
}

Dense identity_of(const Linear& like, const Affine& affine, double factor) {
  Dense dense{std::vector<double>(like.outputs * like.inputs_per_group()), std::vector<double>(like.outputs)};
  for (std::int64_t o = 0; o < like.outputs; ++o) {
    dense.weights[o * like.inputs_per_group() + o % like.inputs_per_group()] = factor * affine.gain_at(o);
    dense.bias[o] = factor * affine.shift_at(o);
  }
  return dense;
}

// int8 gives each output one scale, set by its largest weight.
double sum_of_peaks(const Dense& dense) {
  const auto length = std::ssize(dense.weights) / std::ssize(dense.bias);
  double sum = 0;
  for (auto row = dense.weights.begin(); row != dense.weights.end(); row += length) {
    sum += std::transform_reduce(
        row, row + length, 0.0, [](double a, double b) { return std::max(a, b); },
        [](double weight) { return std::fabs(weight); });
  }
  return sum;
}

std::vector<std::int64_t> taps_within(const Graph& graph, const Branch& large, const Branch& small) {
  if (!large.linear || small.input == kNone || !graph.are_siblings(large.input, small.input)) return {};
  const Linear& outer = *large.linear;
  if (!small.linear) {
    const bool fits = outer.outputs == outer.inputs() &&
                      small.affine.runs_along(Along::Outermost, outer.outputs) && small.affine.suits_fp16() &&
                      graph.shapes(small.input).has_rank(outer.window.dimensions + 1);
    return fits ? embedded_taps(outer.window, {}) : std::vector<std::int64_t>();
  }
  const Linear& inner = *small.linear;
  const bool alike = inner.window.dimensions == outer.window.dimensions && inner.outputs == outer.outputs &&
                     inner.groups == outer.groups && inner.inputs() == outer.inputs() &&
                     graph.shapes(small.input).of_rank(outer.window.dimensions + 1) != nullptr;
  return alike ? embedded_taps(outer.window, inner.window) : std::vector<std::int64_t>();
}

void take_term(Graph& g, LayerId sum, std::size_t kept, std::size_t taken, LayerId into) {
  if (g[sum].bottoms.size() == 2) return g.absorb_next(into, sum);
  std::vector<float> coefficients = sum_coefficients(g[sum]);
  std::vector<BlobId> terms = g[sum].bottoms;
  g.rename(terms[kept]);
  coefficients[kept] = 1;
  coefficients.erase(coefficients.begin() + static_cast<std::ptrdiff_t>(taken));
  terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(taken));
  g.retype(sum, eltwise_sum(coefficients));
  g.set_bottoms(sum, terms);
}

Match merge_pair(const Graph& graph, LayerId id, const std::vector<Branch>& branches, std::size_t kept,
                 std::size_t taken) {
  const Branch &large = branches[kept], &small = branches[taken];
  const std::vector<std::int64_t> taps = taps_within(graph, large, small);
  if (taps.empty()) return {};
  const std::vector<float> factors = sum_coefficients(graph[id]);
  if (!Affine{{factors[kept], factors[taken]}}.suits_fp16()) return reason::kGainRange;
  const Linear linear = *large.linear;
  auto merged = std::make_shared<Dense>(dense_of(graph[large.layer], factors[kept]));
  const Dense added = small.linear ? dense_of(graph[small.layer], factors[taken])
                                   : identity_of(linear, small.affine, factors[taken]);
  if (!small.linear && sum_of_peaks(added) > 4 * sum_of_peaks(*merged)) return reason::kLoudIdentity;
  for (std::int64_t i = 0; i < std::ssize(added.weights); ++i) {
    merged->weights[i / std::ssize(taps) * linear.window.taps() + taps[i % std::ssize(taps)]] +=
        added.weights[i];
  }
  for (std::int64_t o = 0; o < linear.outputs; ++o) merged->bias[o] += added.bias[o];

  std::vector<LayerId> involved{large.layer, id};
  if (small.layer != kNone) involved.insert(involved.begin() + 1, small.layer);
  return {involved, [=](Graph& g) {
            Layer& layer = g.edit(large.layer);
            Tensor weights = Tensor::of(std::move(merged->weights), true);
            weights.row_length = linear.row_length;
            weights.written = layer.tensors[0].written == Storage::Fp16 ? Storage::Fp16 : Storage::Fp32;
            layer.tensors[0] = std::move(weights);
            set_channel_bias(layer, linear, std::move(merged->bias));
            if (small.layer != kNone) g.inherit_mask(large.layer, small.layer);
            if (large.input != small.input) g.rename(large.input);
            take_term(g, id, kept, taken, large.layer);
          }};
}

}  // namespace

Match merge_branches(const Graph& graph, LayerId id) {
  const std::vector<BlobId>& terms = graph[id].bottoms;
  if (terms.size() > kMostTerms || sum_coefficients(graph[id]).empty()) return {};
  std::vector<Branch> branches;
  branches.reserve(terms.size());
  for (const BlobId term : terms) branches.push_back(describe_branch(graph, term));
  Match declined;
  for (std::size_t kept = 0; kept < terms.size(); ++kept) {
    for (std::size_t taken = 0; taken < terms.size(); ++taken) {
      Match match = kept != taken ? merge_pair(graph, id, branches, kept, taken) : Match{};
      if (match.apply) return match;
      if (match.reason != nullptr) declined = std::move(match);
    }
  }
  return declined;
}

}  // namespace nnfold
