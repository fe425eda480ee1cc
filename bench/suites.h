#pragma once

#include "base/machine.h"

namespace nnfold::bench {

void register_fold_benchmarks(const Machine& machine);
void register_kernel_benchmarks();

}  // namespace nnfold::bench
