#pragma once

#include "passes/graph.h"

namespace nnfold {

// low + height * Clip(alpha x + beta, 0, 1), as computed by a Clip or HardSigmoid and the scalar layer before
// it.
struct Ramp {
  double alpha = 1, beta = 0;
  double low = 0, height = 1;
  LayerId first = kNone;  // The layer that reads x.
};

std::optional<Ramp> ramp_ending_in(const Graph& graph, LayerId id);

}  // namespace nnfold
