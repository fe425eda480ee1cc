#include "bench/baselines.h"

#include <cstring>

namespace nnfold::bench {

void plain_fold(const float* from, float* to, std::size_t rows, std::size_t length, const float* gains) {
  for (std::size_t row = 0; row < rows; ++row, from += length, to += length) {
    const float gain = gains[row];
    for (std::size_t i = 0; i < length; ++i) to[i] = from[i] * gain;
  }
}

void plain_stream(const float* from, float* to, std::size_t rows, std::size_t length, const float* gains) {
  plain_fold(from, to, 1, rows * length, gains);
}

void plain_copy(const float* from, float* to, std::size_t rows, std::size_t length, const float* /*gains*/) {
  std::memcpy(to, from, rows * length * sizeof(float));
}

}  // namespace nnfold::bench
