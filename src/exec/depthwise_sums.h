#pragma once

#include "exec/slide.h"
#include "exec/weighted_sums.h"

namespace nnfold {

// For a convolution with one input per group.
std::unique_ptr<WeightedSums> depthwise_sums(const Slide& slide, const float* input, float pad_value,
                                             const Machine& machine);

}  // namespace nnfold
