// x * Sigmoid(x) = Swish(x),  and  x * Clip(a x + b, 0, m) = m * HardSwish(x; a / m, b / m).
#include "model/activation.h"
#include "model/binary_op.h"
#include "passes/merge_affine.h"
#include "passes/ramp.h"

namespace nnfold {
namespace {

bool is_product(const Layer& layer) {
  if (layer.bottoms.size() != 2) return false;
  if (layer.type == Type::Eltwise) return layer.params.integer(Eltwise::kCodeId) == Eltwise::Product;
  return layer.type == Type::BinaryOp && BinaryOp(layer.params).code == BinaryOp::Mul &&
         !BinaryOp(layer.params).with_scalar;
}

Match match_gate(const Graph& graph, LayerId id, BlobId x, BlobId gate) {
  const LayerId last = graph.private_producer(gate);
  if (last == kNone) return {};
  const bool is_swish = graph[last].type == Type::Sigmoid;
  const auto ramp = is_swish ? Ramp{.first = last} : ramp_ending_in(graph, last);
  if (!ramp || ramp->low != 0 || !graph.are_siblings(x, graph[ramp->first].bottoms[0])) return {};
  if (ramp->height != 1 && ramp->first == last) return {};  // It would take as many layers.

  const Layer whole = is_swish ? Layer{.type = Type::Swish}
                               : activation_layer({Activation::HardSwish, static_cast<float>(ramp->alpha),
                                                   static_cast<float>(ramp->beta)});
  return {{last, id}, [=](Graph& g) {
            const BlobId input = g[ramp->first].bottoms[0];
            if (input != x) g.rename(input);
            g.retype(last, whole);
            g.set_bottoms(last, {input});
            if (ramp->height == 1) return g.absorb_next(last, id);
            g.rename(gate);
            g.retype(id, scalar_layer(BinaryOp::Mul, ramp->height));
            g.set_bottoms(id, {gate});
          }};
}

}  // namespace

Match recognise_gate(const Graph& graph, LayerId id) {
  if (!is_product(graph[id])) return {};
  const std::vector<BlobId>& factors = graph[id].bottoms;
  Match match = match_gate(graph, id, factors[0], factors[1]);
  return match.apply ? std::move(match) : match_gate(graph, id, factors[1], factors[0]);
}

}  // namespace nnfold
