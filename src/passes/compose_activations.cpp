// An activation joins the one before it, as in Clip(ReLU(x), -1, 6) = Clip(x, 0, 6). To get there, or to a
// layer that can fuse it, it passes Concat, and max pooling if it is monotonic.
#include "passes/backward_plan.h"
#include "passes/clamp.h"
#include "shape/geometry.h"

namespace nnfold {
namespace {

bool keeps_sign(const Activation& a) { return a.code == Activation::LeakyReLU && a.first > 0; }

std::optional<Activation> composed(const Activation& first, const Activation& second) {
  if (first.code == Activation::None) return second;
  const auto inner = Clamp::of(first), outer = Clamp::of(second);
  if (inner && outer)
    return Clamp{std::clamp(inner->low, outer->low, outer->high),
                 std::clamp(inner->high, outer->low, outer->high)}
        .activation();
  if (keeps_sign(first) && outer && outer->low >= 0) return second;
  if (keeps_sign(first) && second.code == Activation::LeakyReLU)
    return Activation{Activation::LeakyReLU, first.first * second.first};
  const bool is_sigmoid = first.code == Activation::Sigmoid;
  if (second.code == Activation::LeakyReLU && (is_sigmoid || (inner && inner->low >= 0))) return first;
  return is_sigmoid && outer && outer->low <= 0 && outer->high >= 1 ? std::optional(first) : std::nullopt;
}

// Sigmoid is monotonic too, but costs too much to run on the larger blob.
bool passes_through(const Layer& layer, const Activation& activation) {
  if (layer.type == Type::Concat) return true;
  if (!Pooling::is_type(layer.type) || layer.params.integer(0) != 0) return false;
  // At a small size, the activation may be what hides a window of nothing but padding.
  const Pooling pooling(layer);
  return (Clamp::of(activation) || keeps_sign(activation)) && !pooling.padding_shows() &&
         !pools_too_little(layer, Shape::filled(pooling.window.dimensions + 1, 1));
}

bool sink_activation(const Graph& graph, BlobId blob, const Activation& activation, int depth,
                     BackwardPlan& plan) {
  const LayerId id = graph.private_producer(blob);
  if (id == kNone || depth > kFarthestMove) return false;
  plan.changed.push_back(blob);
  const Layer& layer = graph[id];
  if (passes_through(layer, activation)) {
    return std::all_of(layer.bottoms.begin(), layer.bottoms.end(), [&](BlobId bottom) {
      return sink_activation(graph, bottom, activation, depth + 1, plan);
    });
  }
  const auto held = final_activation(layer);
  const auto both = held ? composed(*held, activation) : std::nullopt;
  const bool is_plain_fusion = depth == 0 && held == Activation{};
  if (!both || is_plain_fusion || unless_fusable(layer, *both) != nullptr) return false;
  plan.add(id, [=](Graph& g) {
    if (holds_activation(g[id].type)) return set_fused_activation(g.edit(id), *both);
    g.retype(id, activation_layer(*both));
  });
  return true;
}

}  // namespace

Match compose_activations(const Graph& graph, LayerId id) {
  const auto activation = standalone_activation(graph[id]);
  BackwardPlan plan;
  if (!activation || !sink_activation(graph, graph[id].bottoms[0], *activation, 0, plan)) return {};
  return std::move(plan).removing(id, graph[id].bottoms[0]);
}

}  // namespace nnfold
