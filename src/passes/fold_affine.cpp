// g * (W x + b) + s  =  (g W) x + (g b + s),  where g and s run along the outputs of the linear layer.
#include "model/activation.h"
#include "passes/linear_edit.h"

namespace nnfold {

Match fold_affine(const Graph& graph, LayerId id) {
  const BlobId input = affine_input(graph, graph[id]);
  const Layer* target = input != kNone ? graph.producer(input) : nullptr;
  if (target == nullptr || graph.is_guard(id)) return {};
  if (target->type == Type::Split && target->tops.size() > 1) {
    const Layer* shared = graph.producer(target->bottoms[0]);
    return shared != nullptr && describe_linear(*shared) ? reason::kShared : nullptr;
  }
  const auto linear = describe_linear(*target);
  if (!linear) return {};
  if (const Reason why = unless_private(graph, input)) return why;
  if (fused_activation(*target).code != Activation::None) return reason::kAfterActivation;
  AffineLayer source = describe_affine(graph, graph[id]);
  if (!source) return source.reason;
  if (const Reason why = unless_output_foldable(graph, *target, *linear, source.affine)) return why;

  const LayerId into = graph.blob(input).producer;
  return {{into, id}, [=, affine = std::move(source.affine)](Graph& g) {
            fold_into_outputs(g.edit(into), affine);
            g.absorb_next(into, id);
          }};
}

}  // namespace nnfold
