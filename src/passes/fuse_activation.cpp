// An activation becomes the fused activation of the layer before it.
#include "model/linear.h"
#include "passes/clamp.h"

namespace nnfold {

Reason unless_fusable(const Layer& layer, const Activation& activation) {
  const auto linear = describe_linear(layer);
  if (linear && linear->int8_term > 100) return reason::kInt8Output;
  const bool odd_clip = activation.code == Activation::Clip && !Clamp::of(activation);
  return odd_clip || (activation.code == Activation::HardSwish && !(activation.first > 0))
             ? reason::kOddActivation
             : nullptr;
}

Match fuse_activation(const Graph& graph, LayerId id) {
  const auto activation = standalone_activation(graph[id]);
  const Layer* target = activation ? graph.producer(graph[id].bottoms[0]) : nullptr;
  if (target == nullptr || !holds_activation(target->type)) return {};
  if (const Reason why = unless_private(graph, graph[id].bottoms[0])) return why;
  if (fused_activation(*target).code != Activation::None) return reason::kAfterActivation;
  if (const Reason why = unless_fusable(*target, *activation)) return why;

  const LayerId into = graph.blob(graph[id].bottoms[0]).producer;
  return {{into, id}, [=](Graph& g) {
            set_fused_activation(g.edit(into), *activation);
            g.absorb_next(into, id);
          }};
}

}  // namespace nnfold
