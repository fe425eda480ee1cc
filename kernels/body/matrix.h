// The executor's kernels. Weights are the left operand and stay in file order, so they can be streamed.
#pragma once

#include "kernels/body/vector.h"

namespace nnfold::kernels {

// kRows rows of c by kVectors vectors, held in registers for the whole reduction.
template <class Isa, std::size_t kRows, std::size_t kVectors>
void multiply_tile(const MatrixProduct& p, std::size_t row, std::size_t column) {
  Floats<Isa> sums[kRows][kVectors];
  const float* a[kRows];
  NNFOLD_UNROLL
  for (std::size_t r = 0; r < kRows; ++r) {
    a[r] = p.a + (row + r) * p.a_stride;
    NNFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) sums[r][v] = Floats<Isa>(0.0F);
  }
  const float* b = p.b + column;
  const std::size_t b_stride = p.b_stride;
  const std::size_t depth = p.k;
  std::size_t k = 0;
  if constexpr (Isa::kByLane) {
    for (; k + kLanes<Isa> <= depth; k += kLanes<Isa>, b += kLanes<Isa> * b_stride) {
      Isa::accumulate_by_lane(sums, a, k, b, b_stride);
    }
  }
  for (; k < depth; ++k, b += b_stride) {
    Floats<Isa> right[kVectors];
    NNFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) right[v] = load<Isa>(b + v * kLanes<Isa>);
    NNFOLD_UNROLL
    for (std::size_t r = 0; r < kRows; ++r) {
      const Floats<Isa> left(a[r][k]);
      NNFOLD_UNROLL
      for (std::size_t v = 0; v < kVectors; ++v) sums[r][v] = xsimd::fma(left, right[v], sums[r][v]);
    }
  }
  NNFOLD_UNROLL
  for (std::size_t r = 0; r < kRows; ++r) {
    NNFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      const std::size_t at = column + v * kLanes<Isa>;
      float* c = p.c + (row + r) * p.c_stride + at;
      if (at + kLanes<Isa> <= p.n) {
        store<Isa>(c, sums[r][v]);
      } else {
        store_part<Isa>(c, sums[r][v], p.n - at);
      }
    }
  }
}

template <class Isa, std::size_t kRows>
void multiply_rows(const MatrixProduct& p, std::size_t& row) {
  for (; row + kRows <= p.m; row += kRows) {
    std::size_t column = 0;
    for (; column + kLanes<Isa> < p.n; column += 2 * kLanes<Isa>)
      multiply_tile<Isa, kRows, 2>(p, row, column);
    if (column < p.n) multiply_tile<Isa, kRows, 1>(p, row, column);
  }
}

template <class Isa>
void multiply(const MatrixProduct& p) {
  std::size_t row = 0;
  multiply_rows<Isa, Isa::kTileRows>(p, row);
  multiply_rows<Isa, 4>(p, row);
  multiply_rows<Isa, 2>(p, row);
  multiply_rows<Isa, 1>(p, row);
}

template <class Isa, std::size_t kRows, std::size_t kColumns>
void dot_tile(const MatrixProduct& p, std::size_t row, std::size_t column) {
  const float* a = p.a + row * p.a_stride;
  const float* b = p.b + column * p.b_stride;
  Floats<Isa> sums[kRows * kColumns];
  NNFOLD_UNROLL
  for (Floats<Isa>& sum : sums) sum = Floats<Isa>(0.0F);
  std::size_t k = 0;
  for (; k + kLanes<Isa> <= p.k; k += kLanes<Isa>) {
    NNFOLD_UNROLL
    for (std::size_t i = 0; i < kRows * kColumns; ++i) {
      sums[i] = xsimd::fma(load<Isa>(a + i / kColumns * p.a_stride + k),
                           load<Isa>(b + i % kColumns * p.b_stride + k), sums[i]);
    }
  }
  NNFOLD_UNROLL
  for (std::size_t i = 0; i < kRows * kColumns; ++i) {
    const std::size_t r = i / kColumns;
    const std::size_t c = i % kColumns;
    float sum = sum_lanes<Isa>(sums[i]);
    for (std::size_t tail = k; tail < p.k; ++tail) sum += a[r * p.a_stride + tail] * b[c * p.b_stride + tail];
    p.c[(row + r) * p.c_stride + column + c] = sum;
  }
}

template <class Isa, std::size_t kRows>
void dot_rows(const MatrixProduct& p, std::size_t& row) {
  for (; row + kRows <= p.m; row += kRows) {
    std::size_t column = 0;
    for (; column + 2 <= p.n; column += 2) dot_tile<Isa, kRows, 2>(p, row, column);
    if (column < p.n) dot_tile<Isa, kRows, 1>(p, row, column);
  }
}

template <class Isa>
void multiply_transposed(const MatrixProduct& p) {
  std::size_t row = 0;
  dot_rows<Isa, 4>(p, row);
  dot_rows<Isa, 1>(p, row);
}

template <class Isa, std::size_t kVectors>
NNFOLD_INLINE void weighted_sum_step(const float* from, const std::size_t* offsets, const float* weights,
                                     std::size_t taps, float* to) {
  Floats<Isa> sums[kVectors];
  NNFOLD_UNROLL
  for (Floats<Isa>& sum : sums) sum = Floats<Isa>(0.0F);
  for (std::size_t t = 0; t < taps; ++t) {
    const Floats<Isa> weight(weights[t]);
    NNFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      sums[v] = xsimd::fma(weight, load<Isa>(from + offsets[t] + v * kLanes<Isa>), sums[v]);
    }
  }
  NNFOLD_UNROLL
  for (std::size_t v = 0; v < kVectors; ++v) store<Isa>(to + v * kLanes<Isa>, sums[v]);
}

template <class Isa>
void weighted_sum(const float* from, const std::size_t* offsets, const float* weights, std::size_t taps,
                  float* to, std::size_t count) {
  std::size_t i = 0;
  for (; i + 4 * kLanes<Isa> <= count; i += 4 * kLanes<Isa>) {
    weighted_sum_step<Isa, 4>(from + i, offsets, weights, taps, to + i);
  }
  for (; i + kLanes<Isa> <= count; i += kLanes<Isa>) {
    weighted_sum_step<Isa, 1>(from + i, offsets, weights, taps, to + i);
  }
  for (; i < count; ++i) {
    float sum = 0;
    for (std::size_t t = 0; t < taps; ++t) sum += weights[t] * from[offsets[t] + i];
    to[i] = sum;
  }
}

}  // namespace nnfold::kernels
