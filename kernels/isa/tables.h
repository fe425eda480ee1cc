// One table per file of this folder. Only those files are compiled with ISA flags, so all else that they
// define must be internal or carry the ISA in its name: the linker could otherwise hand an AVX copy of an
// inline function, such as std::min or a helper of xsimd, to baseline code.
#pragma once

#include "kernels/kernels.h"

namespace nnfold::kernels {

extern const Kernels kSse2;
extern const Kernels kAvx2;
extern const Kernels kAvx512;
extern const Kernels kNeon;

}  // namespace nnfold::kernels
