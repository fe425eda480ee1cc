// Row scaling and fp16 conversion. A fast loop multiplies and watches the range of its inputs; a piece that
// holds a tiny or non-finite value is done again by the careful loop.
#pragma once

#include "kernels/body/vector.h"

namespace nnfold::kernels {

// The smallest non-zero magnitude and the largest magnitude seen, in four integer operations per vector.
template <class Isa>
class RangeWatch {
 public:
  NNFOLD_INLINE void add(Floats<Isa> x) {
    const Ints<Isa> magnitude = as_ints(x) & Ints<Isa>(kMagnitudeBits);
    largest_ = xsimd::max(largest_, magnitude);
    // The sum wraps so that zero ranks last and all else keeps its order.
    smallest_ = xsimd::min(smallest_, magnitude + Ints<Isa>(kMagnitudeBits));
  }
  [[nodiscard]] NNFOLD_INLINE bool finite() const {
    return !xsimd::any(largest_ >= Ints<Isa>(kInfinityBits));
  }
  [[nodiscard]] NNFOLD_INLINE bool none_below(std::int32_t bits) const {
    return !xsimd::any(smallest_ < Ints<Isa>(bits - 1 - kMagnitudeBits - 1));
  }

 private:
  Ints<Isa> smallest_ = Ints<Isa>(kMagnitudeBits);
  Ints<Isa> largest_ = Ints<Isa>(0);
};

// With gains of at least 2^-40 and weights of at least 2^-85, no product comes near FLT_MIN = 2^-126.
inline constexpr std::int32_t kSmallestFastGain = (127 - 40) << 23;
inline constexpr std::int32_t kSmallestFastWeight = (127 - 85) << 23;

template <class Isa>
struct FastProduct {
  RangeWatch<Isa> weights;
  NNFOLD_INLINE Floats<Isa> operator()(Floats<Isa> weight, Floats<Isa> gain) {
    weights.add(weight);
    return weight * gain;
  }
};

template <class Isa>
struct CarefulProduct {
  static NNFOLD_INLINE Ints<Isa> zero_below(Ints<Isa> x, std::int32_t bits) {
    const Ints<Isa> magnitude = x & Ints<Isa>(kMagnitudeBits);
    return xsimd::select(magnitude < Ints<Isa>(bits), x ^ magnitude, x);
  }
  NNFOLD_INLINE Floats<Isa> operator()(Floats<Isa> weight, Floats<Isa> gain) const {
    const Ints<Isa> product = as_ints(as_floats(zero_below(as_ints(weight), kSmallestNormalBits)) *
                                      as_floats(zero_below(as_ints(gain), kSmallestNormalBits)));
    const auto is_nan = (product & Ints<Isa>(kMagnitudeBits)) > Ints<Isa>(kInfinityBits);
    return as_floats(
        xsimd::select(is_nan, Ints<Isa>(kNanBits), zero_below(product, kSmallestNormalBits + 1)));
  }
};

// Rows of at least kVectors - 1 whole vectors and at most kVectors. The last vector of a row ends with it and
// overlaps the one before, so there is no tail.
template <class Isa, std::size_t kVectors, class From, class To, class Product>
NNFOLD_INLINE void scale_short_rows(const From* from, To* to, std::size_t rows, std::size_t length,
                                    const float* gains, Product& product) {
  const std::size_t last = length - kLanes<Isa>;
  for (std::size_t row = 0; row < rows; ++row, from += length, to += length) {
    const Floats<Isa> gain(gains[row]);
    NNFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      const std::size_t i = v + 1 < kVectors ? v * kLanes<Isa> : last;
      store<Isa>(to + i, product(load<Isa>(from + i), gain));
    }
  }
}

template <class Isa, class From, class To, class Product>
NNFOLD_INLINE void scale_long_rows(const From* from, To* to, std::size_t rows, std::size_t length,
                                   const float* gains, Product& product) {
  constexpr std::size_t kStep = kLanes<Isa>;
  for (std::size_t row = 0; row < rows; ++row, from += length, to += length) {
    const Floats<Isa> gain(gains[row]);
    std::size_t i = 0;
    for (; i + 4 * kStep <= length; i += 4 * kStep) {
      NNFOLD_UNROLL
      for (std::size_t v = 0; v < 4; ++v) {
        store<Isa>(to + i + v * kStep, product(load<Isa>(from + i + v * kStep), gain));
      }
    }
    for (; i + kStep <= length; i += kStep) store<Isa>(to + i, product(load<Isa>(from + i), gain));
    if (i < length) store<Isa>(to + length - kStep, product(load<Isa>(from + length - kStep), gain));
  }
}

// Rows shorter than a vector. Each store runs on into the next rows, which then overwrite it.
template <class Isa, class From, class To, class Product>
NNFOLD_INLINE void scale_tiny_rows(const From* from, To* to, std::size_t rows, std::size_t length,
                                   const float* gains, Product& product) {
  const std::size_t count = rows * length;
  std::size_t i = 0;
  if (length == 1) {
    for (; i + kLanes<Isa> <= count; i += kLanes<Isa>, gains += kLanes<Isa>) {
      store<Isa>(to + i, product(load<Isa>(from + i), load<Isa>(gains)));
    }
  }
  for (; i + kLanes<Isa> <= count; i += length) {
    store<Isa>(to + i, product(load<Isa>(from + i), Floats<Isa>(*gains++)));
  }
  for (; i < count; i += length) {
    store_part<Isa>(to + i, product(load_part<Isa>(from + i, length), Floats<Isa>(*gains++)), length);
  }
}

template <class Isa, class From, class To, class Product>
NNFOLD_INLINE void scale_piece(const From* from, To* to, std::size_t rows, std::size_t length,
                               const float* gains, Product& product) {
  if (length < kLanes<Isa>) return scale_tiny_rows<Isa>(from, to, rows, length, gains, product);
  switch ((length + kLanes<Isa> - 1) / kLanes<Isa>) {
    case 1: return scale_short_rows<Isa, 1>(from, to, rows, length, gains, product);
    case 2: return scale_short_rows<Isa, 2>(from, to, rows, length, gains, product);
    case 3: return scale_short_rows<Isa, 3>(from, to, rows, length, gains, product);
    case 4: return scale_short_rows<Isa, 4>(from, to, rows, length, gains, product);
    default: return scale_long_rows<Isa>(from, to, rows, length, gains, product);
  }
}

template <class Isa>
bool gains_are_ordinary(const float* gains, std::size_t count) {
  RangeWatch<Isa> watch;
  std::size_t i = 0;
  for (; i + kLanes<Isa> <= count; i += kLanes<Isa>) watch.add(load<Isa>(gains + i));
  for (; i < count; ++i) watch.add(Floats<Isa>(gains[i]));
  return watch.finite() && watch.none_below(kSmallestFastGain);
}

template <class Isa, class From, class To>
void scale_fast_or_carefully(const From* from, To* to, std::size_t rows, std::size_t length,
                             const float* gains) {
  if (gains_are_ordinary<Isa>(gains, rows)) {
    FastProduct<Isa> fast;
    scale_piece<Isa>(from, to, rows, length, gains, fast);
    if (fast.weights.finite() && fast.weights.none_below(kSmallestFastWeight)) return;
  }
  CarefulProduct<Isa> careful;
  scale_piece<Isa>(from, to, rows, length, gains, careful);
}

template <class Isa, class From, class To>
void scale_rows(const From* from, To* to, std::size_t rows, std::size_t length, const float* gains) {
  constexpr std::size_t kPiece = 8192;  // Small enough that a second attempt finds it in cache.
  if (length == 0) return;
  const std::size_t rows_at_once = length < kPiece ? kPiece / length : 1;
  for (std::size_t row = 0; row < rows; row += rows_at_once) {
    const std::size_t piece_rows = rows - row < rows_at_once ? rows - row : rows_at_once;
    for (std::size_t i = 0; i < length; i += kPiece) {
      const std::size_t at = row * length + i;
      scale_fast_or_carefully<Isa>(from + at, to + at, piece_rows, length - i < kPiece ? length - i : kPiece,
                                   gains + row);
    }
  }
}

template <class Isa>
void widen(const Half* from, float* to, std::size_t count) {
  std::size_t i = 0;
  for (; i + kLanes<Isa> <= count; i += kLanes<Isa>) store<Isa>(to + i, load<Isa>(from + i));
  if (i < count) store_part<Isa>(to + i, load_part<Isa>(from + i, count - i), count - i);
}

// Two values per 32-bit lane: adding one to an exponent of all ones carries into that value's sign bit.
template <class Isa>
bool all_finite(const Half* values, std::size_t count) {
  constexpr std::size_t kStep = 2 * kLanes<Isa>;
  Ints<Isa> carries(0);
  std::size_t i = 0;
  for (; i + kStep <= count; i += kStep) {
    typename Ints<Isa>::register_type pairs;
    __builtin_memcpy(&pairs, values + i, sizeof pairs);
    carries = carries | ((Ints<Isa>(pairs) & Ints<Isa>(0x7C007C00)) + Ints<Isa>(0x04000400));
  }
  bool finite = !xsimd::any((carries & Ints<Isa>(~0x7FFF7FFF)) != Ints<Isa>(0));
  for (; i < count; ++i) finite = finite && (values[i] & 0x7C00) != 0x7C00;
  return finite;
}

}  // namespace nnfold::kernels
