// Runs of layers that only change the shape become one, and go before an InnerProduct that flattens anyway.
#include "passes/reshapes.h"

#include "passes/rule.h"
#include "shape/geometry.h"

namespace nnfold {
namespace {

constexpr std::array kReshapeIds{0, 1, 2, 11};

// A Permute keeps the values in order if it moves only axes of extent 1.
bool keeps_order(const Graph& graph, const Layer& layer) {
  if (layer.type != Type::Permute) return is_reshape(layer);
  const Shape input = graph.shapes(layer.bottoms[0]).only();
  const auto order = input.rank() > 0 ? permutation(layer.params.integer(0), input.rank()) : std::nullopt;
  int last = -1;
  for (int i = 0; order && i < input.rank(); ++i) {
    if (input[(*order)[i]] == 1) continue;
    if ((*order)[i] < last) return false;
    last = (*order)[i];
  }
  return order.has_value();
}

bool ignores_input_shape(const Layer& layer) {
  const auto copies_extent = [&](int id) { return layer.params.integer(id, kUnset) == 0; };
  return layer.type == Type::Flatten || (layer.type == Type::Reshape && layer.params.text(6).empty() &&
                                         std::none_of(kReshapeIds.begin(), kReshapeIds.end(), copies_extent));
}

// Nothing if more than one extent is unknown.
std::optional<Layer> reshape_to(const Shape& shape) {
  const std::array extents{shape.w(), shape.h(), shape.c(), shape.d()};
  if (std::count_if(extents.begin(), extents.end(), known) < 3) return std::nullopt;
  Layer layer{.type = Type::Reshape};
  for (int i = 0; i < shape.rank(); ++i)
    layer.params.set_integer(kReshapeIds[i], known(extents[i]) ? extents[i] : -1);
  return layer;
}

Match skipping(LayerId first, LayerId id, const std::optional<Layer>& content = std::nullopt) {
  return {{first, id}, [=](Graph& g) {
            if (content) g.retype(id, *content);
            g.absorb_previous(first, g[first].bottoms[0]);
          }};
}

}  // namespace

bool is_reshape(const Layer& layer) {
  if (layer.type == Type::Reshape)
    return layer.bottoms.size() == 1 && !layer.params.has(12) && !layer.params.has(13);
  return only_reshapes(layer.type);
}

bool keeps_shape(const Graph& graph, const Layer& layer) {
  const Possible& shapes = graph.shapes(layer.bottoms[0]);
  return std::all_of(shapes.begin(), shapes.end(), [&](Shape input) {
    std::vector<Shape> output;
    Coincidences coincidences;
    return infer_shapes(layer, {&input, 1}, output, coincidences) == Inferred::Shapes &&
           coincidences.assumed == 0 && output[0].surely_equals(input);
  });
}

Match collapse_reshapes(const Graph& graph, LayerId id) {
  const Layer& layer = graph[id];
  if (layer.type != Type::InnerProduct && !keeps_order(graph, layer)) return {};
  const LayerId first = graph.private_producer(layer.bottoms[0]);
  if (first == kNone || !keeps_order(graph, graph[first])) return {};
  const Possible& before = graph.shapes(graph[first].bottoms[0]);
  if (layer.type == Type::InnerProduct) {
    if (graph.shapes(layer.bottoms[0]).of_rank(2) != nullptr) return {};
    if (before.of_rank(2) != nullptr) return before.size() > 1 ? reason::kNeedsShape : reason::kInsideRows;
    return skipping(first, id);
  }
  if (ignores_input_shape(layer)) return skipping(first, id);
  const Shape result = graph.shapes(layer.tops[0]).only();
  if (result.surely_equals(before.only())) return skipping(first, id, Layer{.type = Type::Dropout});
  const auto reshape = result.rank() > 0 ? reshape_to(result) : std::nullopt;
  return reshape ? skipping(first, id, reshape) : Match{};
}

Match collapse_permutes(const Graph& graph, LayerId id) {
  const Layer& layer = graph[id];
  if (layer.type != Type::Permute) return {};
  const Shape input = graph.shapes(layer.bottoms[0]).only();
  const bool idle = layer.params.integer(0) == 0 ||
                    (keeps_order(graph, layer) && input.surely_equals(graph.shapes(layer.tops[0]).only()));
  if (idle && graph.can_bypass(id)) return {{id}, [id](Graph& g) { g.bypass(id); }};

  const LayerId first = graph.private_producer(layer.bottoms[0]);
  if (first == kNone || graph[first].type != Type::Permute) return {};
  if (input.rank() == 0) return reason::kNeedsShape;
  const auto inner = permutation(graph[first].params.integer(0), input.rank()),
             outer = permutation(layer.params.integer(0), input.rank());
  if (!inner || !outer) return {};
  std::array<int, 4> both{};
  for (int i = 0; i < Shape::kMostAxes; ++i) both[i] = (*inner)[(*outer)[i]];
  int order_type = 0;
  while (permutation(order_type, input.rank()) != both) ++order_type;
  Layer permute{.type = Type::Permute};
  permute.params.set_integer(0, order_type);
  return skipping(first, id, permute);
}

}  // namespace nnfold
