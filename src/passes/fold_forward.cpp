// W (g x + s) + b  =  (W g) x + (W s + b),  where g and s run along the inputs of the linear layer.
// The shift folds only if every tap of every output meets a real input value.
#include <cmath>

#include "passes/linear_edit.h"

namespace nnfold {
namespace {

bool every_tap_meets_input(const Linear& linear) {
  if (linear.kind == Linear::Kind::Deformable) return false;
  if (linear.kind != Linear::Kind::Deconvolution) return !linear.pads();
  return std::all_of(linear.window.axes.begin(), linear.window.axes.end(),
                     [](const WindowAxis& a) { return a.kernel == 1 && a.stride == 1 && a.output_pad == 0; });
}

Reason unless_input_foldable(const Layer& layer, const Linear& linear, const Affine& affine) {
  if (linear.dynamic) return reason::kDynamicWeights;
  if (linear.int8_term != 0 || !layer.tensors[0].is_float()) return reason::kInt8Input;
  if (linear.kind == Linear::Kind::Convolution && linear.pads() && layer.params.real(kPadValueId) != 0)
    return reason::kPadValue;
  if (affine.has_shift() && !every_tap_meets_input(linear)) return reason::kPaddedShift;
  if (affine.has_shift() && !has_channel_bias(layer, linear)) return reason::kGemmBias;
  if (!affine.suits_fp16()) return reason::kGainRange;
  for (std::int64_t i = 0; i < affine.size(); ++i) {
    if (std::fabs(affine.shift[i] / affine.gain[i]) > 0x1p8) return reason::kLargeMean;
  }
  return nullptr;
}

// How many consecutive weights of a row meet one entry of `affine`; 0 if it runs along another axis. An
// affine function along w that is flattened comes back repeated.
std::int64_t weights_per_entry(const Graph& graph, const Layer& layer, const Linear& linear, bool flattened,
                               Affine& affine) {
  if (affine.is_uniform()) return linear.row_length;
  if (linear.kind != Linear::Kind::InnerProduct)
    return !flattened && affine.runs_along(linear.input_along, linear.inputs()) ? linear.window.taps() : 0;
  if (linear.row_length % affine.size() != 0) return 0;
  if (affine.outermost && graph.shapes(layer.tops[0]).has_rank(1)) return linear.row_length / affine.size();
  if (!affine.innermost) return 0;
  for (std::int64_t i = 0; affine.size() < linear.row_length; ++i) {
    affine.gain.push_back(affine.gain[i]);
    affine.shift.push_back(affine.shift[i]);
  }
  return 1;
}

}  // namespace

// The norm stays, but no longer scales and shifts.
Match fold_norm_forward(const Graph& graph, LayerId id) {
  const Layer& norm = graph[id];
  if ((norm.type != Type::LayerNorm && norm.type != Type::RMSNorm) || norm.tensors.empty()) return {};
  const LayerId target = graph.private_reader(norm.tops[0]);
  const auto linear = target != kNone ? describe_linear(graph[target]) : std::nullopt;
  if (!linear || linear->window.dimensions > 0 || graph[target].bottoms[0] != norm.tops[0] ||
      linear->row_length != norm.tensors[0].count)
    return {};
  Affine affine{norm.tensors[0].values(),
                norm.tensors.size() > 1 ? norm.tensors[1].values() : std::vector<double>(linear->row_length),
                false, true};
  if (!affine.is_finite()) return reason::kNotFinite;
  if (const Reason why = unless_input_foldable(graph[target], *linear, affine)) return why;
  const std::int64_t run = weights_per_entry(graph, graph[target], *linear, false, affine);
  if (run == 0) return reason::kOtherAxis;

  return {{id, target}, [=](Graph& g) {
            constexpr int kAffineId = 2;
            fold_into_inputs(g.edit(target), affine, run);
            g.edit(id).params.set_integer(kAffineId, 0);
            g.edit(id).tensors.clear();
            g.rename(g[id].tops[0]);
          }};
}

Match fold_forward(const Graph& graph, LayerId id) {
  if (affine_input(graph, graph[id]) == kNone) return {};
  std::vector<LayerId> between;
  LayerId target = id;
  do {
    const BlobId blob = graph[target].tops[0];
    if (target != id) between.push_back(target);
    target = graph.private_reader(blob);
    if (target == kNone || graph[target].bottoms.empty() || graph[target].bottoms[0] != blob) return {};
  } while (may_commute(graph[target]) && between.size() < kFarthestMove);
  const auto linear = describe_linear(graph[target]);
  if (!linear) return {};

  AffineLayer source = describe_affine(graph, graph[id]);
  if (!source) return source.reason;
  Affine& affine = source.affine;
  bool flattened = false;
  for (const LayerId step : between) {
    const Layer& layer = graph[step];
    if (layer.type != Type::Flatten &&
        ((flattened && !affine.is_uniform() && layer.type != Type::ReLU) || !commutes(graph, layer, affine)))
      return {};
    flattened = flattened || layer.type == Type::Flatten;
    if (layer.type == Type::Interp) affine.innermost = affine.is_uniform();
  }
  if (const Reason why = unless_input_foldable(graph[target], *linear, affine)) return why;
  const std::int64_t run = weights_per_entry(graph, graph[target], *linear, flattened, affine);
  if (run == 0) return graph.shapes(source.input).size() > 1 ? reason::kNeedsShape : reason::kOtherAxis;

  return {{id, target}, [=](Graph& g) {
            fold_into_inputs(g.edit(target), source.affine, run);
            for (const LayerId step : between) g.rename(g[step].tops[0]);
            g.inherit_mask(target, id);
            g.absorb_previous(id, source.input);
          }};
}

}  // namespace nnfold
