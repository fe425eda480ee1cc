#pragma once

#include "verify/probe_shapes.h"

namespace nnfold {

// For a region that is one linear layer among per-channel layers in both models. One pass over both tensors
// runs the probes and compares every weight. Nothing if the region is of another kind. Throws Unrunnable.
std::optional<Finding> check_linear_region(const Region& region, const ProbePlanner& planner,
                                           std::uint64_t seed, const Machine& machine);

}  // namespace nnfold
