// outer(g * inner(x) + s)  =  outer(g x + s),  for two clamps, if `outer` cuts off all that `inner` did.
// For two ReLUs that means g > 0 and s <= 0.
#include "passes/affine.h"
#include "passes/clamp.h"

namespace nnfold {
namespace {

bool covers(const Clamp& inner, const Affine& affine, const Clamp& outer) {
  for (std::int64_t i = 0; i < affine.size(); ++i) {
    const double a = affine.gain[i] * inner.low + affine.shift[i],
                 b = affine.gain[i] * inner.high + affine.shift[i];
    if (!(std::min(a, b) <= outer.low && std::max(a, b) >= outer.high)) return false;
  }
  return true;
}

}  // namespace

Match drop_redundant_activation(const Graph& graph, LayerId id) {
  const auto outer = Clamp::of(standalone_activation(graph[id]));
  const LayerId middle = outer ? graph.private_producer(graph[id].bottoms[0]) : kNone;
  const BlobId clamped = middle != kNone ? affine_input(graph, graph[middle]) : kNone;
  const LayerId first = clamped != kNone ? graph.private_producer(clamped) : kNone;
  const auto inner = first != kNone ? Clamp::of(final_activation(graph[first])) : std::nullopt;
  if (!inner || unless_fusable(graph[first], {}) != nullptr) return {};
  const AffineLayer between = describe_affine(graph, graph[middle]);
  if (!between || !covers(*inner, between.affine, *outer)) return {};
  if (!between.affine.suits_fp16()) return reason::kGainRange;

  return {{first, middle, id}, [=](Graph& g) {
            g.rename(g[middle].tops[0]);
            if (!holds_activation(g[first].type)) return g.absorb_previous(first, g[first].bottoms[0]);
            set_fused_activation(g.edit(first), {});
            g.rename(clamped);
          }};
}

}  // namespace nnfold
