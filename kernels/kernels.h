// The vector kernels. They take pointers and element counts, and never allocate, throw or start a thread.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nnfold::kernels {

using Half = std::uint16_t;  // The bits of an IEEE binary16 value.

// No ISA has wider vectors than this, in floats.
inline constexpr std::size_t kMostLanes = 16;

// to[r][i] = from[r][i] * gains[r], rounded to nearest even. The ranges must not overlap.
// Subnormal operands and products up to FLT_MIN become signed zero, and every NaN becomes 0x7FC00000:
// ARMv7 NEON allows nothing else, and all ISAs must give the same bytes.
template <class From, class To>
using ScaleRows = void (*)(const From* from, To* to, std::size_t rows, std::size_t length,
                           const float* gains);

struct MatrixProduct {
  const float* a;
  std::size_t a_stride;
  const float* b;
  std::size_t b_stride;
  float* c;
  std::size_t c_stride;
  std::size_t m, n, k;
};

struct RowComparison {
  // The largest |actual - expected| / (|expected| + floor), or up to 12.5% more. Only the rounding of these
  // terms to fp32 can make it less. A difference of zero counts as about FLT_MIN / 2.
  float worst_ratio;
  // The sum of expected * actual: the squared norm of rows that agree. It is not finite if any value of
  // either row is not.
  float squares;
};

struct Kernels {
  const char* name;
  std::size_t lanes;

  ScaleRows<float, float> scale_rows_f32_f32;
  ScaleRows<float, Half> scale_rows_f32_f16;
  ScaleRows<Half, float> scale_rows_f16_f32;
  ScaleRows<Half, Half> scale_rows_f16_f16;

  // Exact, but the bits of a NaN depend on the ISA.
  void (*widen_f16)(const Half* from, float* to, std::size_t count);
  bool (*all_finite_f16)(const Half* values, std::size_t count);

  // c[m][n] = a[m][k] * b[k][n]. Each row of b is read up to the next multiple of `lanes`.
  void (*multiply_f32)(const MatrixProduct& product);
  // c[m][n] = a[m][k] * transpose(b[n][k]), for small n.
  void (*multiply_transposed_f32)(const MatrixProduct& product);
  // to[i] = sum over t of weights[t] * from[offsets[t] + i]: a depthwise convolution of one plane.
  void (*weighted_sum_f32)(const float* from, const std::size_t* offsets, const float* weights,
                           std::size_t taps, float* to, std::size_t count);

  // Compares actual[r][i] with the expected original[r][i] * gains[r].
  void (*compare_rows_f32)(const float* original, const float* actual, std::size_t rows, std::size_t length,
                           const float* gains, float floor, RowComparison* results);
};

}  // namespace nnfold::kernels
