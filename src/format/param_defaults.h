// What a parameter means when a file leaves it out.
#pragma once

#include "model/model.h"

namespace nnfold {

// As bits.
std::uint32_t ids_read_by(Type type);

// For two layers of one type: whether ncnn reads the same from both, although one writer may omit defaults,
// drop ids that mean nothing, or print floats with 7 digits.
bool same_effective_params(const Layer& a, const Layer& b);

}  // namespace nnfold
