#pragma once

#include "passes/graph.h"

namespace nnfold {

// Reshape, Flatten, Squeeze or ExpandDims, of one bottom and without a batch axis.
bool is_reshape(const Layer& layer);
// Whether such a layer leaves every possible shape of its input as it is.
bool keeps_shape(const Graph& graph, const Layer& layer);

}  // namespace nnfold
