#pragma once

#include "verify/region.h"
#include "verify/verify.h"

namespace nnfold {

// Adds to the report what an app would miss in the second model's inputs and outputs. `covered` marks the
// layers of the first model that some region contains.
void compare_interfaces(const Correspondence& pairs, const std::vector<bool>& covered,
                        const RegionOptions& options, RegionReport& report);

}  // namespace nnfold
