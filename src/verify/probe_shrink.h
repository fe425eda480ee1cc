#pragma once

#include "verify/probe_shapes.h"

namespace nnfold {

// Makes small the extents that earlier layers fix but the region does not depend on, such as the number of
// rows that an InnerProduct works through.
ProbeShapes shrunk(const Region& region, ProbeShapes shapes);

}  // namespace nnfold
