// a x + b y, spelled with scalar multiplications, becomes one Eltwise, if x and y have the same shape.
#include "passes/sum.h"

#include "model/binary_op.h"
#include "passes/affine.h"

namespace nnfold {
namespace {

// Two extents that are both 1 at the declared size say nothing, if only one of them is always 1.
Reason unless_same_shape(const Graph& graph, BlobId a, BlobId b) {
  const Shape first = graph.shapes(a).only(), second = graph.shapes(b).only();
  if (first.surely_equals(second) || graph.are_siblings(a, b)) return nullptr;
  if (first.rank() > 0 && second.rank() > 0 && !first.may_equal(second)) return reason::kBroadcasts;
  const Shape declared = graph.declared_shape(a);
  if (!declared.complete() || !graph.declared_shape(b).complete() || first.rank() == 0 || second.rank() == 0)
    return reason::kNeedsShape;
  for (int i = 0; i < first.rank(); ++i) {
    if (declared[i] == 1 && !surely_equal(first[i], second[i])) return reason::kBroadcasts;
  }
  return declared == graph.declared_shape(b) ? nullptr : reason::kBroadcasts;
}

}  // namespace

std::vector<float> sum_coefficients(const Layer& layer) {
  if (layer.type == Type::Eltwise && layer.params.integer(Eltwise::kCodeId) == Eltwise::Sum) {
    std::vector<float> coefficients = layer.params.reals(Eltwise::kCoefficientsId);
    coefficients.resize(layer.bottoms.size(), 1);
    return coefficients;
  }
  if (layer.type != Type::BinaryOp || layer.bottoms.size() != 2) return {};
  const BinaryOp binary(layer.params);
  if (binary.with_scalar || binary.code > BinaryOp::Sub) return {};
  return binary.code == BinaryOp::Add ? std::vector{1.0F, 1.0F}
         : binary.swapped             ? std::vector{-1.0F, 1.0F}
                                      : std::vector{1.0F, -1.0F};
}

Layer eltwise_sum(const std::vector<float>& coefficients) {
  Layer layer{.type = Type::Eltwise};
  layer.params.set_integer(Eltwise::kCodeId, Eltwise::Sum);
  if (std::any_of(coefficients.begin(), coefficients.end(), [](float c) { return c != 1; }))
    layer.params.set_reals(Eltwise::kCoefficientsId, coefficients);
  return layer;
}

Match sum_to_eltwise(const Graph& graph, LayerId id) {
  const Layer& layer = graph[id];
  std::vector<float> coefficients = sum_coefficients(layer);
  std::vector<LayerId> factors;
  for (std::size_t i = 0; i < coefficients.size(); ++i) {
    const LayerId factor = graph.private_producer(layer.bottoms[i]);
    if (factor == kNone || graph[factor].bottoms.size() != 1 || !graph[factor].tensors.empty()) continue;
    const AffineLayer described = describe_affine(graph, graph[factor]);
    if (!described || described.affine.has_shift()) continue;
    coefficients[i] = static_cast<float>(coefficients[i] * described.affine.gain[0]);
    factors.push_back(factor);
  }
  if (factors.empty()) return {};
  if (layer.type == Type::BinaryOp) {
    if (const Reason why = unless_same_shape(graph, layer.bottoms[0], layer.bottoms[1])) return why;
  }
  std::vector<LayerId> involved = factors;
  involved.push_back(id);
  return {involved, [=](Graph& g) {
            g.retype(id, eltwise_sum(coefficients));
            for (const LayerId factor : factors) g.absorb_previous(factor, g[factor].bottoms[0]);
          }};
}

}  // namespace nnfold
