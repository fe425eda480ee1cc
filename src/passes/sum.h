#pragma once

#include "passes/graph.h"

namespace nnfold {

// The factor of each bottom, if the layer adds or subtracts its bottoms; otherwise empty.
std::vector<float> sum_coefficients(const Layer& layer);
Layer eltwise_sum(const std::vector<float>& coefficients);

}  // namespace nnfold
