// The verifier's comparison of stored weights with their expected values.
#pragma once

#include "kernels/body/vector.h"

namespace nnfold::kernels {

template <class Isa>
struct RowScan {
  Floats<Isa> gain, floor;
  // A float's bits are close to its scaled logarithm, so their difference stands in for a division.
  Ints<Isa> worst_log_ratio = Ints<Isa>(-kInfinityBits);

  NNFOLD_INLINE void add(Floats<Isa> original, Floats<Isa> actual, Floats<Isa>& squares) {
    const Ints<Isa> magnitude(kMagnitudeBits);
    const Floats<Isa> expected = original * gain;
    const Ints<Isa> error = as_ints(actual - expected) & magnitude;
    const Floats<Isa> scale = as_floats(as_ints(expected) & magnitude) + floor;
    worst_log_ratio = xsimd::max(worst_log_ratio, error - as_ints(scale));
    squares = xsimd::fma(expected, actual, squares);
  }
};

template <class Isa>
void compare_rows(const float* original, const float* actual, std::size_t rows, std::size_t length,
                  const float* gains, float floor, RowComparison* results) {
  constexpr std::size_t kStep = kLanes<Isa>;
  constexpr std::int32_t kOneBits = 0x3F800000;
  constexpr std::int32_t kLaneNumbers[kMostLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const std::size_t tail = length % kStep;
  const Ints<Isa> tail_mask =
      xsimd::select(Ints<Isa>::load_unaligned(kLaneNumbers) < Ints<Isa>(static_cast<std::int32_t>(tail)),
                    Ints<Isa>(-1), Ints<Isa>(0));
  for (std::size_t row = 0; row < rows; ++row, original += length, actual += length) {
    RowScan<Isa> scan{Floats<Isa>(gains[row]), Floats<Isa>(floor)};
    Floats<Isa> even(0.0F), odd(0.0F);
    std::size_t i = 0;
    for (; i + 2 * kStep <= length; i += 2 * kStep) {
      scan.add(load<Isa>(original + i), load<Isa>(actual + i), even);
      scan.add(load<Isa>(original + i + kStep), load<Isa>(actual + i + kStep), odd);
    }
    if (i + kStep <= length) {
      scan.add(load<Isa>(original + i), load<Isa>(actual + i), even);
      i += kStep;
    }
    if (tail != 0 && i + kStep <= (rows - row) * length) {
      scan.add(as_floats(as_ints(load<Isa>(original + i)) & tail_mask),
               as_floats(as_ints(load<Isa>(actual + i)) & tail_mask), odd);
    } else if (tail != 0) {
      scan.add(load_part<Isa>(original + i, tail), load_part<Isa>(actual + i, tail), odd);
    }
    const std::int32_t worst = max_lane<Isa>(scan.worst_log_ratio);
    const std::int32_t clamped = worst < -kOneBits ? -kOneBits : worst > kOneBits ? kOneBits : worst;
    results[row] = {__builtin_bit_cast(float, clamped + kOneBits), sum_lanes<Isa>(even + odd)};
  }
}

}  // namespace nnfold::kernels
