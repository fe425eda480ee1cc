// HardSigmoid(x) = Clip(alpha x + beta, 0, 1). After a linear layer it fuses as that; elsewhere the
// spelled-out form becomes the one layer.
#include <cmath>

#include "passes/clamp.h"
#include "passes/linear_edit.h"
#include "passes/ramp.h"

namespace nnfold {
namespace {

Layer hard_sigmoid_layer(const Ramp& ramp) {
  Layer layer{.type = Type::HardSigmoid};
  layer.params.set_real(0, ramp.alpha);
  layer.params.set_real(1, ramp.beta);
  return layer;
}

std::optional<Affine> uniform_affine(const Graph& graph, LayerId id) {
  if (id == kNone || graph[id].bottoms.size() != 1 || !graph[id].tensors.empty()) return std::nullopt;
  const AffineLayer described = describe_affine(graph, graph[id]);
  return described && described.affine.is_increasing() ? std::optional(described.affine) : std::nullopt;
}

}  // namespace

std::optional<Ramp> ramp_ending_in(const Graph& graph, LayerId id) {
  const Layer& layer = graph[id];
  Ramp ramp{.first = id};
  if (layer.type == Type::HardSigmoid) {
    ramp.alpha = layer.params.real(0, 0.2F);
    ramp.beta = layer.params.real(1, 0.5F);
  } else if (const auto clamp = Clamp::of(standalone_activation(layer));
             clamp && clamp->high - clamp->low <= 0x1p8) {
    ramp.low = clamp->low;
    ramp.height = static_cast<double>(clamp->high) - clamp->low;
    ramp.alpha = 1 / ramp.height;
    ramp.beta = -ramp.low / ramp.height;
  } else {
    return std::nullopt;
  }
  const LayerId before = graph.private_producer(layer.bottoms[0]);
  if (const auto affine = uniform_affine(graph, before)) {
    ramp.beta += ramp.alpha * affine->shift[0];
    ramp.alpha *= affine->gain[0];
    ramp.first = before;
  }
  return ramp.alpha >= 0x1p-8 && ramp.alpha <= 0x1p8 && std::fabs(ramp.beta) <= 0x1p8 ? std::optional(ramp)
                                                                                      : std::nullopt;
}

Match recognise_hard_sigmoid(const Graph& graph, LayerId id) {
  const auto after = uniform_affine(graph, id);
  const LayerId clamp = after ? graph.private_producer(graph[id].bottoms[0]) : id;
  const auto ramp = clamp != kNone ? ramp_ending_in(graph, clamp) : std::nullopt;
  if (!ramp || ramp->first == id) return {};
  const Affine scaling = after.value_or(Affine{});
  if (static_cast<float>(scaling.gain[0] * ramp->height) != 1 ||
      scaling.gain[0] * ramp->low + scaling.shift[0] != 0)
    return {};

  return {{ramp->first, id}, [=](Graph& g) {
            g.retype(ramp->first, hard_sigmoid_layer(*ramp));
            g.absorb_next(ramp->first, id);
          }};
}

Match fuse_hard_sigmoid(const Graph& graph, LayerId id) {
  const LayerId into =
      graph[id].type == Type::HardSigmoid ? graph.private_producer(graph[id].bottoms[0]) : kNone;
  if (into == kNone || !holds_activation(graph[into].type)) return {};
  if (fused_activation(graph[into]).code != Activation::None) return reason::kAfterActivation;
  const auto ramp = ramp_ending_in(graph, id);
  if (!ramp) return reason::kGainRange;
  const Affine affine = Affine::uniform(ramp->alpha, ramp->beta);
  if (const Reason why = unless_output_foldable(graph, graph[into], *describe_linear(graph[into]), affine))
    return why;

  return {{into, id}, [=](Graph& g) {
            fold_into_outputs(g.edit(into), affine);
            set_fused_activation(g.edit(into), {Activation::Clip, 0, 1});
            g.absorb_next(into, id);
          }};
}

}  // namespace nnfold
