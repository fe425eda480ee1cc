// A Reshape before a BinaryOp goes if broadcasting lines its input up in the same way.
#include "passes/affine.h"
#include "passes/reshapes.h"
#include "shape/geometry.h"

namespace nnfold {
namespace {

// This may not rest on declared extents: at another size, a vector could jump to another axis.
bool lines_up_alike(const Graph& graph, const Shape& plain, const Shape& reshaped, const Shape& other,
                    BlobId other_blob) {
  if (plain.rank() > other.rank() || reshaped.rank() > other.rank()) return false;
  if (plain.rank() == 1 && !surely_equal(plain[0], other[0]) && !(known(plain[0]) && known(other[0])))
    return false;
  const Shape view = broadcast_view(plain, other);
  const auto wanted = operand_view(graph, reshaped, other, other_blob);
  // For mixed ranks Vulkan takes the result's shape from the higher one.
  for (int i = 0; i < view.rank(); ++i) {
    if (view[i] != 1 && !surely_equal(view[i], other[i])) return false;
  }
  return wanted && wanted->surely_equals(view);
}

}  // namespace

Match drop_broadcast_reshape(const Graph& graph, LayerId id) {
  const Layer& layer = graph[id];
  if (layer.type != Type::BinaryOp || layer.bottoms.size() != 2) return {};
  for (int side = 0; side < 2; ++side) {
    const LayerId reshape = graph.private_producer(layer.bottoms[side]);
    if (reshape == kNone || !is_reshape(graph[reshape])) continue;
    const BlobId input = graph[reshape].bottoms[0], other = layer.bottoms[1 - side];
    const Shape plain = graph.shapes(input).only(), reshaped = graph.shapes(layer.bottoms[side]).only();
    const Possible& others = graph.shapes(other);
    if (plain.rank() > 0 && reshaped.rank() > 0 &&
        std::all_of(others.begin(), others.end(), [&](const Shape& shape) {
          return lines_up_alike(graph, plain, reshaped, shape, other);
        })) {
      return {{reshape, id}, [=](Graph& g) { g.absorb_previous(reshape, input); }};
    }
  }
  return {};
}

}  // namespace nnfold
