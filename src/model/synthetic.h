#pragma once

#include "model/model.h"

namespace nnfold {

// Gives a graph seeded random weights that keep its activations of order one. They are made as they are read.
void attach_synthetic_weights(Model& model, std::uint64_t seed);

}  // namespace nnfold
