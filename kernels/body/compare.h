// The verifier's comparison of stored weights with their expected values.
#pragma once

#include "kernels/body/lanes.h"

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

// Reads rows of any length, and nothing beyond them.
template <class Isa>
struct AnyRow {
  // Returns the squares, still spread over the lanes.
  static NNFOLD_INLINE Floats<Isa> scan(RowScan<Isa>& row, const float* original, const float* actual,
                                        std::size_t length) {
    constexpr std::size_t kStep = kLanes<Isa>;
    Floats<Isa> even(0.0F), odd(0.0F);
    if (length < kStep) {
      row.add(load_part<Isa>(original, length), load_part<Isa>(actual, length), even);
      return even;
    }
    std::size_t i = 0;
    for (; i + 2 * kStep <= length; i += 2 * kStep) {
      row.add(load<Isa>(original + i), load<Isa>(actual + i), even);
      row.add(load<Isa>(original + i + kStep), load<Isa>(actual + i + kStep), odd);
    }
    if (i + kStep <= length) row.add(load<Isa>(original + i), load<Isa>(actual + i), even);
    if (length % kStep != 0) {
      const Ints<Isa> mask = first_lanes<Isa>(kStep - length % kStep) ^ Ints<Isa>(-1);
      row.add(load_masked<Isa>(original + length - kStep, mask),
              load_masked<Isa>(actual + length - kStep, mask), odd);
    }
    return even + odd;
  }
};

// Reads a row as kVectors vectors without a branch. The last may run on into later rows.
template <class Isa, std::size_t kVectors>
struct ShortRow {
  static NNFOLD_INLINE Floats<Isa> scan(RowScan<Isa>& row, const float* original, const float* actual,
                                        std::size_t length) {
    constexpr std::size_t kLast = (kVectors - 1) * kLanes<Isa>;
    const Ints<Isa> mask = first_lanes<Isa>(length - kLast);
    Floats<Isa> squares(0.0F);
    NNFOLD_UNROLL
    for (std::size_t i = 0; i != kLast; i += kLanes<Isa>)
      row.add(load<Isa>(original + i), load<Isa>(actual + i), squares);
    row.add(load_masked<Isa>(original + kLast, mask), load_masked<Isa>(actual + kLast, mask), squares);
    return squares;
  }
};

template <class Isa>
struct LargerBits {
  static NNFOLD_INLINE Floats<Isa> apply(Floats<Isa> a, Floats<Isa> b) {
    return as_floats(xsimd::max(as_ints(a), as_ints(b)));
  }
};

template <std::size_t kLaneCount, std::size_t kFirst>
struct Interleaved {
  template <std::size_t kLane>
  static constexpr std::size_t kSource = kFirst + kLane / 2 + kLane % 2 * kLaneCount;
};

// One result per lane, from as many rows: short rows would otherwise spend most of their time here.
template <class Isa>
NNFOLD_INLINE void finish_rows(const Floats<Isa>* log_ratios, const Floats<Isa>* squares, std::size_t count,
                               RowComparison* results) {
  constexpr std::int32_t kOneBits = 0x3F800000;
  constexpr std::size_t kStep = kLanes<Isa>;
  const Ints<Isa> worst = as_ints(reduce_each<Isa, kStep, LargerBits<Isa>>(log_ratios));
  const Ints<Isa> clamped = xsimd::min(xsimd::max(worst, Ints<Isa>(-kOneBits)), Ints<Isa>(kOneBits));
  const Floats<Isa> ratios = as_floats(clamped + Ints<Isa>(kOneBits));
  const Floats<Isa> sums = reduce_each<Isa, kStep, Sum<Isa>>(squares);
  const Floats<Isa> pairs[] = {shuffle<Isa, Interleaved<kStep, 0>>(ratios, sums),
                               shuffle<Isa, Interleaved<kStep, kStep / 2>>(ratios, sums)};
  static_assert(sizeof pairs == kStep * sizeof(RowComparison));
  __builtin_memcpy(results, pairs, count * sizeof(RowComparison));
}

// Compares `count` rows, at most one per lane.
template <class Isa, class Reader>
NNFOLD_INLINE void compare_group(const float* original, const float* actual, std::size_t count,
                                 std::size_t length, const float* gains, float floor,
                                 RowComparison* results) {
  Floats<Isa> log_ratios[kLanes<Isa>], squares[kLanes<Isa>];
  for (std::size_t r = count; r < kLanes<Isa>; ++r) log_ratios[r] = squares[r] = Floats<Isa>(0.0F);
#pragma GCC unroll 1  // Unrolled, the rows would not fit in the registers of ARMv7.
  for (std::size_t r = 0; r < count; ++r, original += length, actual += length) {
    RowScan<Isa> row{Floats<Isa>(gains[r]), Floats<Isa>(floor)};
    squares[r] = Reader::scan(row, original, actual, length);
    log_ratios[r] = as_floats(row.worst_log_ratio);
  }
  finish_rows<Isa>(log_ratios, squares, count, results);
}

// Compares whole groups, and returns how many rows that was. A group has to follow each, for ShortRow to run
// into.
template <class Isa, class Reader>
std::size_t compare_groups(const float* original, const float* actual, std::size_t rows, std::size_t length,
                           const float* gains, float floor, RowComparison* results) {
  std::size_t row = 0;
  for (; row + 2 * kLanes<Isa> <= rows; row += kLanes<Isa>) {
    compare_group<Isa, Reader>(original + row * length, actual + row * length, kLanes<Isa>, length,
                               gains + row, floor, results + row);
  }
  return row;
}

template <class Isa>
void compare_rows(const float* original, const float* actual, std::size_t rows, std::size_t length,
                  const float* gains, float floor, RowComparison* results) {
  constexpr decltype(&compare_groups<Isa, AnyRow<Isa>>) kByVectors[] = {
      compare_groups<Isa, AnyRow<Isa>>, compare_groups<Isa, ShortRow<Isa, 1>>,
      compare_groups<Isa, ShortRow<Isa, 2>>, compare_groups<Isa, ShortRow<Isa, 3>>,
      compare_groups<Isa, ShortRow<Isa, 4>>};
  const std::size_t vectors = (length + kLanes<Isa> - 1) / kLanes<Isa>;
  std::size_t row =
      kByVectors[vectors <= 4 ? vectors : 0](original, actual, rows, length, gains, floor, results);
  for (; row < rows; row += kLanes<Isa>) {
    compare_group<Isa, AnyRow<Isa>>(original + row * length, actual + row * length,
                                    rows - row < kLanes<Isa> ? rows - row : kLanes<Isa>, length, gains + row,
                                    floor, results + row);
  }
}

}  // namespace nnfold::kernels
