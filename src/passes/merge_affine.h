#pragma once

#include "passes/affine.h"

namespace nnfold {

// What makes the affine layer `first` also apply `next`; empty if no single layer can do both.
// `next_type` is the type that `next` came from, which the merged layer may take.
std::function<void(Graph&)> plan_merged_affine(const Graph& graph, LayerId first, const Affine& next,
                                               Type next_type);

Layer scalar_layer(int binary_code, double scalar);

}  // namespace nnfold
