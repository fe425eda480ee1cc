// Padding with zeros becomes the padding of the convolution after it.
#include "passes/rule.h"
#include "shape/geometry.h"

namespace nnfold {

Match absorb_padding(const Graph& graph, LayerId id) {
  const Layer& layer = graph[id];
  const LayerId padding = holds_activation(layer.type) ? graph.private_producer(layer.bottoms[0]) : kNone;
  if (padding == kNone || graph[padding].type != Type::Padding) return {};
  const Linear linear = *describe_linear(layer);
  const int rank = linear.window.dimensions + 1;
  const auto amounts = padding_amounts(graph[padding], rank);
  if (linear.kind != Linear::Kind::Convolution || amounts[0][0] != 0 || amounts[0][1] != 0) return {};
  const Params& p = graph[padding].params;
  if (p.integer(4) != 0 || p.real(5) != 0 || p.flag(6) ||
      (linear.pads() && layer.params.real(kPadValueId) != 0))
    return reason::kPadValue;
  const Possible& input = graph.shapes(graph[padding].bottoms[0]);
  if (!input.has_rank(rank)) return input.size() > 1 ? reason::kNeedsShape : nullptr;

  Window window = linear.window;
  for (int i = 0; i < window.dimensions; ++i) {
    WindowAxis& axis = window.axes[i];
    const auto [before, after] = amounts[rank - 1 - i];
    if (std::min({axis.pad_before, axis.pad_after, before, after}) < 0) return reason::kAutomaticPads;
    axis.pad_before += before;
    axis.pad_after += after;
  }
  return {{padding, id}, [=](Graph& g) {
            set_convolution_pads(g.edit(id).params, window);
            g.edit(id).params.erase(kPadValueId);
            g.absorb_previous(padding, g[padding].bottoms[0]);
          }};
}

}  // namespace nnfold
