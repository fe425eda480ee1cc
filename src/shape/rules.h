// The shapes of a layer's tops, from those of its bottoms. Ranks are given; extents may be unknown.
#pragma once

#include <vector>

#include "model/model.h"
#include "shape/shape.h"

namespace nnfold {

// Some layers act differently when two extents happen to be equal. These are the answers, in the order asked.
struct Coincidences {
  std::uint32_t answers = 0;  // In: what to assume where the extents are unknown. Out: what was used.
  std::uint32_t assumed = 0;  // Which of them were assumptions.
  int count = 0;
};

enum class Inferred : std::uint8_t {
  Shapes,
  Anything,       // A custom layer, or shapes that depend on values.
  Contradiction,  // ncnn would fail or read out of bounds.
};

// Unknown extents of `bottoms` that the layer forces are filled in.
Inferred infer_shapes(const Layer& layer, std::span<Shape> bottoms, std::vector<Shape>& tops,
                      Coincidences& coincidences);

// What an Input or MemoryData line declares; rank 0 if nothing.
Shape declared_shape(const Layer& layer);
void declare_shape(Params& params, const Shape& shape);  // If it is complete.
// The extent that a per-channel layer has values for, or 0 if it takes any.
std::int64_t channel_count(const Layer& layer);

}  // namespace nnfold
