#pragma once

#include "verify/probe_shapes.h"

namespace nnfold {

// Layers that are the same in both models are not run; all others are.
Finding check_region(const Region& region, const ProbePlanner& planner, std::uint64_t seed,
                     const Machine& machine);

}  // namespace nnfold
