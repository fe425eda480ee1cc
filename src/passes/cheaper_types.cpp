// Layers that are special cases of a cheaper type become that type.
#include "model/activation.h"
#include "passes/rule.h"
#include "shape/geometry.h"

namespace nnfold {
namespace {

// The axes over which the layer takes a plain mean, for an input of known rank; otherwise none.
std::array<bool, 4> mean_axes(const Graph& graph, const Layer& layer) {
  constexpr int kMean = 3;
  if (layer.type != Type::Reduction || layer.params.integer(0) != kMean || layer.params.real(2, 1) != 1)
    return {};
  const Shape input = graph.shapes(layer.bottoms[0]).only();
  return input.rank() > 0 ? reduced_axes(layer, input).value_or(std::array<bool, 4>{})
                          : std::array<bool, 4>{};
}

}  // namespace

// PReLU with one slope = leaky ReLU.
Match prelu_to_leaky_relu(const Graph& graph, LayerId id) {
  if (graph[id].type != Type::PReLU || graph[id].tensors[0].count != 1) return {};
  return {{id}, [id, slope = graph[id].tensors[0].floats()[0]](Graph& g) {
            g.retype(id, activation_layer({Activation::LeakyReLU, slope}));
          }};
}

// The means over w and over h of a rank-3 blob, with a vector as the result = global average pooling.
Match means_to_global_pooling(const Graph& graph, LayerId id) {
  const LayerId first =
      graph[id].type == Type::Reduction ? graph.private_producer(graph[id].bottoms[0]) : kNone;
  if (first == kNone || graph[first].type != Type::Reduction) return {};
  const Possible& input = graph.shapes(graph[first].bottoms[0]);
  if (input.size() > 1) return reason::kNeedsShape;
  const auto inner = mean_axes(graph, graph[first]), outer = mean_axes(graph, graph[id]);
  if (!input.has_rank(3) || inner[0] || inner[1] == inner[2] || outer[0] || !outer[1] ||
      !graph.shapes(graph[id].tops[0]).has_rank(1))
    return {};

  return {{first, id}, [=](Graph& g) {
            Layer pooling{.type = Type::Pooling};
            pooling.params.set_integer(0, 1);
            pooling.params.set_integer(4, 1);
            g.retype(id, pooling);
            g.absorb_previous(first, g[first].bottoms[0]);
          }};
}

// An unpadded 1x1 Convolution of a vector = InnerProduct.
Match convolution_to_inner_product(const Graph& graph, LayerId id) {
  const Layer& layer = graph[id];
  if (layer.type != Type::Convolution || !graph.shapes(layer.bottoms[0]).has_rank(1)) return {};
  const Linear linear = *describe_linear(layer);
  if (linear.window.taps() != 1) return {};
  if (linear.dynamic) return reason::kDynamicWeights;
  if (linear.int8_term != 0) return reason::kInt8Type;
  if (linear.pads()) return reason::kPads;

  return {{id}, [=](Graph& g) {
            Layer product{.type = Type::InnerProduct, .tensors = g[id].tensors};
            product.params.set_integer(0, linear.outputs);
            product.params.set_integer(1, linear.has_bias ? 1 : 0);
            product.params.set_integer(2, product.tensors[0].count);
            set_fused_activation(product, fused_activation(g[id]));
            g.retype(id, product);
          }};
}

}  // namespace nnfold
