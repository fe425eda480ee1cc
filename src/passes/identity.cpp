// Layers whose output is their input go, and so do constants that nothing reads.
#include "passes/affine.h"
#include "passes/reshapes.h"
#include "shape/geometry.h"

namespace nnfold {
namespace {

bool is_unit_pooling(const Graph& graph, const Layer& layer) {
  const Pooling pooling(layer);
  const auto is_unit = [](const WindowAxis& a) {
    return a.kernel == 1 && a.stride == 1 && a.pad_before == 0 && a.pad_after == 0;
  };
  return pooling.windowed() && std::all_of(pooling.window.axes.begin(), pooling.window.axes.end(), is_unit) &&
         graph.shapes(layer.bottoms[0]).has_rank(pooling.window.dimensions + 1);
}

bool is_identity(const Graph& graph, const Layer& layer) {
  if (layer.bottoms.empty() || layer.tops.size() != 1) return false;
  if (affine_input(graph, layer) == layer.bottoms[0]) {
    const AffineLayer described = describe_affine(graph, layer);
    return described && !described.affine.has_gain() && !described.affine.has_shift();
  }
  if (layer.bottoms.size() != 1) return false;
  if (Pooling::is_type(layer.type)) return is_unit_pooling(graph, layer);
  return layer.type == Type::Split || layer.type == Type::Noop ||
         (is_reshape(layer) && keeps_shape(graph, layer));
}

}  // namespace

Match drop_identity(const Graph& graph, LayerId id) {
  if (!is_identity(graph, graph[id])) return {};
  if (!graph.can_bypass(id)) return graph.is_guard(id) ? nullptr : reason::kNamesBoth;
  return {{id}, [id](Graph& g) { g.bypass(id); }};
}

Match drop_unread_constant(const Graph& graph, LayerId id) {
  if (graph[id].type != Type::MemoryData) return {};
  const BlobId top = graph[id].tops[0];
  // ncnn does not load a model without layers.
  if (!graph.blob(top).consumers.empty() || graph.is_pinned(top) || !graph.has_outputs()) return {};
  return {{id}, [id](Graph& g) { g.remove_unread(id); }};
}

}  // namespace nnfold
