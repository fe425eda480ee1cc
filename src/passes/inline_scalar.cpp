// A MemoryData of one value becomes the scalar of the BinaryOp that reads it.
#include "model/binary_op.h"
#include "passes/merge_affine.h"

namespace nnfold {

Match inline_scalar(const Graph& graph, LayerId id) {
  const Layer& layer = graph[id];
  if (layer.type != Type::BinaryOp || layer.bottoms.size() != 2 || BinaryOp(layer.params).with_scalar)
    return {};
  for (const int side : {1, 0}) {
    const Layer* constant = graph.constant_behind(layer.bottoms[side]);
    if (constant == nullptr || constant->tensors[0].count != 1) continue;
    const BlobId input = layer.bottoms[1 - side];
    const Possible& shapes = graph.shapes(input);
    if (std::any_of(shapes.begin(), shapes.end(),
                    [&](const Shape& shape) { return shape.rank() < declared_shape(*constant).rank(); })) {
      return shapes.size() > 1 ? reason::kNeedsShape : reason::kChangesShape;
    }
    constexpr int kLastOldCode = 8;  // Older runtimes lack the later reversed operations.
    const int code =
        side == 1 ? layer.params.integer(BinaryOp::kCodeId) : BinaryOp(layer.params).reversed_number();
    if (side == 0 && code > kLastOldCode) continue;
    return {{id}, [=, scalar = constant->tensors[0].floats()[0]](Graph& g) {
              g.retype(id, scalar_layer(code, scalar));
              g.set_bottoms(id, {input});
            }};
  }
  return {};
}

}  // namespace nnfold
