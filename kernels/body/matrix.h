// The executor's kernels. Weights are the left operand and stay in file order, so they can be streamed.
#pragma once

#include "kernels/body/lanes.h"

namespace nnfold::kernels {

// kRows rows of c by kVectors vectors, held in registers for the whole reduction.
template <class Isa, std::size_t kRows, std::size_t kVectors>
NNFOLD_OUTLINE void multiply_tile(const MatrixProduct& p, std::size_t row, std::size_t column) {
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
  const std::size_t single_steps = Isa::kByLane ? depth % kLanes<Isa> : depth;
  std::size_t k = 0;
  for (; k < single_steps; ++k, b += b_stride) {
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
  if constexpr (Isa::kByLane) {
    for (; k < depth; k += kLanes<Isa>, b += kLanes<Isa> * b_stride) {
      Isa::accumulate_by_lane(sums, a, k, b, b_stride);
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

// Dot products of kRows rows of a with kColumns rows of b, held in registers.
template <class Isa, std::size_t kRows, std::size_t kColumns>
class DotTile {
 public:
  NNFOLD_INLINE DotTile(const MatrixProduct& p, std::size_t row, std::size_t column) {
    const float* a = p.a + row * p.a_stride;
    const float* b = p.b + column * p.b_stride;
    NNFOLD_UNROLL
    for (std::size_t i = 0; i < kCount; ++i) sums_[i] = Floats<Isa>(0.0F);
    const std::size_t odd = p.k % kLanes<Isa>;
    if (odd != 0) add(a, p.a_stride, b, p.b_stride, first_lanes<Isa>(odd));
    for (std::size_t k = odd; k < p.k; k += kLanes<Isa>)
      add(a + k, p.a_stride, b + k, p.b_stride, Ints<Isa>(-1));
  }

  template <std::size_t kFirst = 0>
  NNFOLD_INLINE void write(float* c, std::size_t c_stride) const {
    float totals[kLanes<Isa>];
    store<Isa>(totals, reduce_each<Isa, kCount - kFirst, Sum<Isa>>(sums_ + kFirst));
    constexpr std::size_t kEnd = kFirst + kLanes<Isa> < kCount ? kFirst + kLanes<Isa> : kCount;
    NNFOLD_UNROLL
    for (std::size_t i = kFirst; i < kEnd; ++i)
      c[i / kColumns * c_stride + i % kColumns] = totals[i - kFirst];
    if constexpr (kEnd < kCount) write<kEnd>(c, c_stride);
  }

 private:
  static constexpr std::size_t kCount = kRows * kColumns;

  // Both sides are masked, as zero times infinity is not zero.
  NNFOLD_INLINE void add(const float* a, std::size_t a_stride, const float* b, std::size_t b_stride,
                         Ints<Isa> mask) {
    Floats<Isa> right[kColumns];
    NNFOLD_UNROLL
    for (std::size_t c = 0; c < kColumns; ++c) right[c] = load_masked<Isa>(b + c * b_stride, mask);
    NNFOLD_UNROLL
    for (std::size_t r = 0; r < kRows; ++r) {
      const Floats<Isa> left = load_masked<Isa>(a + r * a_stride, mask);
      NNFOLD_UNROLL
      for (std::size_t c = 0; c < kColumns; ++c)
        sums_[r * kColumns + c] = xsimd::fma(left, right[c], sums_[r * kColumns + c]);
    }
  }

  Floats<Isa> sums_[kCount];
};

template <class Isa, std::size_t kRows, std::size_t kColumns>
void dot_tiles(MatrixProduct p, std::size_t row, std::size_t end, std::size_t column) {
  for (; row < end; row += kRows) {
    DotTile<Isa, kRows, kColumns>(p, row, column).write(p.c + row * p.c_stride + column, p.c_stride);
  }
}

// Rows [row, end), a multiple of kRows.
template <class Isa, std::size_t kRows>
void dot_rows(const MatrixProduct& p, std::size_t row, std::size_t end) {
  std::size_t column = 0;
  if constexpr (Isa::kTileRows >= 6) {  // Twelve sums fit in the registers.
    for (; column + 3 <= p.n && column + 4 != p.n; column += 3) dot_tiles<Isa, kRows, 3>(p, row, end, column);
  }
  for (; column + 2 <= p.n; column += 2) dot_tiles<Isa, kRows, 2>(p, row, end, column);
  if (column < p.n) dot_tiles<Isa, kRows, 1>(p, row, end, column);
}

// For rows that do not fill one vector.
template <class Isa>
void dot_scalars(const MatrixProduct& p) {
  for (std::size_t row = 0; row < p.m; ++row) {
    for (std::size_t column = 0; column < p.n; ++column) {
      float sum = 0;
      for (std::size_t k = 0; k < p.k; ++k) sum += p.a[row * p.a_stride + k] * p.b[column * p.b_stride + k];
      p.c[row * p.c_stride + column] = sum;
    }
  }
}

template <class Isa>
void multiply_transposed(const MatrixProduct& p) {
  if (p.k < kLanes<Isa>) return dot_scalars<Isa>(p);
  const std::size_t band = 4 * (1024 / p.k + 1);  // Rows that stay in L1 while the columns pass.
  const std::size_t tiled = p.m - p.m % 4;
  for (std::size_t row = 0; row < tiled; row += band)
    dot_rows<Isa, 4>(p, row, row + band < tiled ? row + band : tiled);
  if (tiled < p.m) dot_rows<Isa, 1>(p, tiled, p.m);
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
