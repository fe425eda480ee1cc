// Shape hints (parameter 30). Vulkan compiles them into its shaders, so a stale one breaks results.
#pragma once

#include "shape/model_shapes.h"

namespace nnfold {

// Brings the hints of `model` up to date. Unless `everywhere`, only layers and blobs that had one in
// `original` get one.
void refresh_hints(Model& model, const ModelShapes& shapes, const Model& original, bool everywhere);

}  // namespace nnfold
