// What the fold is measured against, compiled at -O3 without ISA flags. Each is a kernels::ScaleRows.
#pragma once

#include <cstddef>

namespace nnfold::bench {

// The per-channel loop that anyone would write.
void plain_fold(const float* from, float* to, std::size_t rows, std::size_t length, const float* gains);
// One multiplication per value, and no rows.
void plain_stream(const float* from, float* to, std::size_t rows, std::size_t length, const float* gains);
void plain_copy(const float* from, float* to, std::size_t rows, std::size_t length, const float* gains);

}  // namespace nnfold::bench
