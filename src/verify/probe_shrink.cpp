#include "verify/probe_shrink.h"

#include "shape/windows.h"

namespace nnfold {
namespace {

// All that steers what the layers do: ranks, coincidences, channel counts, and whether the goals' shapes
// match. Empty if either model refuses the shapes.
std::vector<std::int64_t> behaviour(const Region& region, const ProbeShapes& shapes) {
  std::vector<std::int64_t> trace;
  std::array<std::vector<Shape>, 2> values;
  std::vector<Shape> bottoms, tops;
  for (int side = 0; side < 2; ++side) {
    values[side].resize(region.values.size());
    for (std::size_t i = 0; i < shapes.size(); ++i) values[side][region.inputs[i]] = shapes[i];
    for (const Step& step : region.sides[side].steps) {
      bottoms.clear();
      for (const ValueId value : step.in) bottoms.push_back(values[side][value]);
      Coincidences coincidences;
      if (infer_shapes(*step.layer, bottoms, tops, coincidences) != Inferred::Shapes) return {};
      trace.push_back(coincidences.answers);
      trace.push_back(!bottoms.empty() && pools_too_little(*step.layer, bottoms[0]) ? 1 : 0);
      const bool has_rows = step.layer->type == Type::LayerNorm || step.layer->type == Type::RMSNorm;
      const bool has_weights = !step.layer->tensors.empty() && !step.layer->tensors[0].tagged;
      for (std::size_t i = 0; i < tops.size(); ++i) {
        if (!tops[i].complete()) return {};
        trace.insert(trace.end(), {tops[i].rank(), has_rows ? tops[i].w() : has_weights ? tops[i][0] : 0});
        values[side][step.out[i]] = tops[i];
      }
    }
  }
  for (std::size_t i = 0; i < region.sides[0].goals.size(); ++i) {
    if (values[0][region.sides[0].goals[i]] != values[1][region.sides[1].goals[i]]) return {};
  }
  trace.push_back(0);
  return trace;
}

// Every input that has this extent on this axis gets the other.
ProbeShapes with_extent(ProbeShapes shapes, int from_end, Extent real, Extent small) {
  for (Shape& shape : shapes) {
    const int axis = shape.rank() - 1 - from_end;
    if (axis >= 0 && shape[axis] == real) shape.set(axis, small);
  }
  return shapes;
}

}  // namespace

ProbeShapes shrunk(const Region& region, ProbeShapes shapes) {
  constexpr std::int64_t kSmallEnough = 4096;
  if (std::all_of(shapes.begin(), shapes.end(),
                  [](const Shape& shape) { return shape.count() <= kSmallEnough; }))
    return shapes;
  const std::vector<std::int64_t> real = behaviour(region, shapes);
  for (std::size_t i = 0; i < shapes.size() && !real.empty(); ++i) {
    for (int from_end = 0; from_end < shapes[i].rank(); ++from_end) {
      const Extent extent = shapes[i][shapes[i].rank() - 1 - from_end];
      for (Extent small = 2 + extent % 2 + 2 * (from_end % 2); small < extent;
           small += 2 * small - 2 * (small % 2)) {
        ProbeShapes candidate = with_extent(shapes, from_end, extent, small);
        if (behaviour(region, candidate) != real) continue;
        shapes = std::move(candidate);
        break;
      }
    }
  }
  return shapes;
}

}  // namespace nnfold
