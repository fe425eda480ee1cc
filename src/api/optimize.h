#pragma once

#include "api/call.h"
#include "api/destination.h"
#include "passes/driver.h"

namespace nnfold {

// Rewrites, writes, reads back, verifies, and only then commits.
Result optimize_model(const Call& call, const Model& original, RewriteOptions rewrites,
                      const OptimizeOptions& options, Destination& destination);

}  // namespace nnfold
