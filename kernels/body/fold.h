// Row scaling. A fast loop multiplies and watches the range of its inputs; a piece that holds a tiny or
// non-finite value is done again by the careful loop.
#pragma once

#include <type_traits>

#include "kernels/body/half.h"
#include "kernels/body/lanes.h"

namespace nnfold::kernels {

// Whether all magnitudes are from 2^-62 up to 2^66. No product of two such values is NaN or near FLT_MIN.
// These are 128 exponents, so one addition moves exactly them to where the top exponent bit is set.
template <class Isa>
class RangeWatch {
 public:
  NNFOLD_INLINE void add(Floats<Isa> x) { all_ = all_ & shifted(x); }
  NNFOLD_INLINE void add_unless_zero(Floats<Isa> x) {
    const Ints<Isa> magnitude = as_ints(x) & Ints<Isa>(kMagnitudeBits);
    all_ = all_ & (shifted(x) | ((magnitude - Ints<Isa>(1)) >> 31));
  }
  [[nodiscard]] NNFOLD_INLINE bool in_range() const {
    return !xsimd::any((all_ & Ints<Isa>(kTopExponentBit)) == Ints<Isa>(0));
  }

 private:
  static constexpr std::int32_t kTopExponentBit = 128 << 23;
  static constexpr std::int32_t kSmallestBits = (127 - 62) << 23;

  static NNFOLD_INLINE Ints<Isa> shifted(Floats<Isa> x) {
    return as_ints(x) + Ints<Isa>(kTopExponentBit - kSmallestBits);
  }

  Ints<Isa> all_ = Ints<Isa>(-1);
};

// Whether a plain multiplication by an ordinary value meets the contract.
template <class Isa>
bool all_ordinary(const float* values, std::size_t count) {
  RangeWatch<Isa> watch;
  std::size_t i = 0;
  for (; i + kLanes<Isa> <= count; i += kLanes<Isa>) watch.add_unless_zero(load<Isa>(values + i));
  for (; i < count; ++i) watch.add_unless_zero(Floats<Isa>(values[i]));
  return watch.in_range();
}

template <class Isa>
bool all_ordinary(const Half* values, std::size_t count) {
  return all_finite<Isa>(values, count);
}

// The watch takes zero for tiny, which halves its cost; all_ordinary then decides. fp16 weights go straight
// there: their check is cheaper than the watch.
template <class Isa, class From>
struct FastProduct {
  static constexpr bool kWatches = std::is_same_v<From, float>;
  RangeWatch<Isa> weights;

  NNFOLD_INLINE Floats<Isa> operator()(Floats<Isa> weight, Floats<Isa> gain) {
    if constexpr (kWatches) weights.add(weight);
    return weight * gain;
  }
  [[nodiscard]] NNFOLD_INLINE bool surely_right() const { return kWatches && weights.in_range(); }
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

// Consecutive vectors, except that the last starts at `last`. All loads come first: the compiler cannot move
// one past a store, and an in-order core would wait for each.
template <class Isa, std::size_t kVectors, class From, class To, class Product>
NNFOLD_INLINE void scale_vectors(const From* from, To* to, const Floats<Isa> (&gains)[kVectors],
                                 Product& product, std::size_t last = (kVectors - 1) * kLanes<Isa>) {
  Floats<Isa> values[kVectors];
  NNFOLD_UNROLL
  for (std::size_t v = 0; v < kVectors; ++v)
    values[v] = load<Isa>(from + (v + 1 < kVectors ? v * kLanes<Isa> : last));
  NNFOLD_UNROLL
  for (std::size_t v = 0; v < kVectors; ++v) values[v] = product(values[v], gains[v]);
  NNFOLD_UNROLL
  for (std::size_t v = 0; v < kVectors; ++v)
    store<Isa>(to + (v + 1 < kVectors ? v * kLanes<Isa> : last), values[v]);
}

// The loops below take and return the product by value, which keeps its watch in a register.

// Rows of at least kVectors - 1 whole vectors and at most kVectors. The last vector of a row ends with it and
// overlaps the one before, so there is no tail.
template <class Isa, std::size_t kVectors, class From, class To, class Product>
NNFOLD_OUTLINE Product scale_short_rows(const From* from, To* to, std::size_t rows, std::size_t length,
                                        const float* gains, Product product) {
  for (std::size_t row = 0; row < rows; ++row, from += length, to += length) {
    Floats<Isa> copies[kVectors];
    NNFOLD_UNROLL
    for (Floats<Isa>& copy : copies) copy = Floats<Isa>(gains[row]);
    scale_vectors<Isa>(from, to, copies, product, length - kLanes<Isa>);
  }
  return product;
}

template <class Isa, class From, class To, class Product>
NNFOLD_OUTLINE Product scale_long_rows(const From* from, To* to, std::size_t rows, std::size_t length,
                                       const float* gains, Product product) {
  constexpr std::size_t kStep = kLanes<Isa>;
  const std::size_t rest = length % (4 * kStep);
  for (std::size_t row = 0; row < rows; ++row, from += rest, to += rest) {
    const Floats<Isa> gain(gains[row]);
    for (const From* const stop = from + (length - rest); from != stop; from += 4 * kStep, to += 4 * kStep) {
      scale_vectors<Isa>(from, to, {gain, gain, gain, gain}, product);
    }
    for (std::size_t i = 0; i + kStep < rest; i += kStep)
      scale_vectors<Isa>(from + i, to + i, {gain}, product);
    if (rest != 0) scale_vectors<Isa>(from + rest - kStep, to + rest - kStep, {gain}, product);
  }
  return product;
}

// Rows shorter than a vector. Each store runs on into the next rows, which then overwrite it.
template <class Isa, class From, class To, class Product>
NNFOLD_OUTLINE Product scale_tiny_rows(const From* from, To* to, std::size_t rows, std::size_t length,
                                       const float* gains, Product product) {
  const std::size_t count = rows * length;
  std::size_t i = 0;
  for (; i + kLanes<Isa> <= count; i += length) {
    store<Isa>(to + i, product(load<Isa>(from + i), Floats<Isa>(*gains++)));
  }
  for (; i < count; i += length) {
    store_part<Isa>(to + i, product(load_part<Isa>(from + i, length), Floats<Isa>(*gains++)), length);
  }
  return product;
}

template <class Isa, class From, class To, class Product>
NNFOLD_INLINE Product scale_any_rows(const From* from, To* to, std::size_t rows, std::size_t length,
                                     const float* gains, Product product) {
  if (length < kLanes<Isa>) return scale_tiny_rows<Isa>(from, to, rows, length, gains, product);
  return scale_long_rows<Isa>(from, to, rows, length, gains, product);
}

template <std::size_t kLength, std::size_t kFirst>
struct RowOfLane {
  template <std::size_t kLane>
  static constexpr std::size_t kSource = (kFirst + kLane) / kLength;
};

// The values from kFirst on, a few vectors at a time.
template <class Isa, std::size_t kLength, std::size_t kFirst, class From, class To, class Product,
          std::size_t... kVector>
NNFOLD_INLINE void scale_group(const From* from, To* to, Floats<Isa> gains, Product& product,
                               std::index_sequence<kVector...> step) {
  scale_vectors<Isa>(from + kFirst, to + kFirst,
                     {shuffle<Isa, RowOfLane<kLength, kFirst + kVector * kLanes<Isa>>>(gains, gains)...},
                     product);
  constexpr std::size_t kNext = kFirst + sizeof...(kVector) * kLanes<Isa>;
  if constexpr (kNext < kLength * kLanes<Isa>)
    scale_group<Isa, kLength, kNext>(from, to, gains, product, step);
}

// Rows of kSide * kSide values. As many rows as there are lanes fill a whole number of vectors, so no store
// overlaps another or loses its alignment. Each vector's gains are a shuffle of those rows' gains.
template <class Isa, std::size_t kSide, class From, class To, class Product>
NNFOLD_OUTLINE Product scale_square_rows(const From* from, To* to, std::size_t rows, const float* gains,
                                         Product product) {
  constexpr std::size_t kLength = kSide * kSide;
  constexpr std::size_t kStep = kLanes<Isa>;
  for (; rows >= kStep; rows -= kStep, gains += kStep, from += kStep * kLength, to += kStep * kLength) {
    scale_group<Isa, kLength, 0>(from, to, load<Isa>(gains), product, std::make_index_sequence<kSide>());
  }
  return rows == 0 ? product : scale_any_rows<Isa>(from, to, rows, kLength, gains, product);
}

template <class Isa, class From, class To, class Product>
NNFOLD_INLINE Product scale_rows_by_length(const From* from, To* to, std::size_t rows, std::size_t length,
                                           const float* gains, Product product) {
  if (length == 1) return scale_square_rows<Isa, 1>(from, to, rows, gains, product);
  if constexpr (Isa::kCheapShuffles) {
    if (length == 9) return scale_square_rows<Isa, 3>(from, to, rows, gains, product);
    if (length == 25) return scale_square_rows<Isa, 5>(from, to, rows, gains, product);
  }
  switch (length < kLanes<Isa> ? 0 : (length + kLanes<Isa> - 1) / kLanes<Isa>) {
    case 1: return scale_short_rows<Isa, 1>(from, to, rows, length, gains, product);
    case 2: return scale_short_rows<Isa, 2>(from, to, rows, length, gains, product);
    case 3: return scale_short_rows<Isa, 3>(from, to, rows, length, gains, product);
    case 4: return scale_short_rows<Isa, 4>(from, to, rows, length, gains, product);
    default: return scale_any_rows<Isa>(from, to, rows, length, gains, product);
  }
}

template <class Isa, class From, class To>
void scale_fast_or_carefully(const From* from, To* to, std::size_t rows, std::size_t length,
                             const float* gains) {
  if (all_ordinary<Isa>(gains, rows)) {
    const auto fast = scale_rows_by_length<Isa>(from, to, rows, length, gains, FastProduct<Isa, From>());
    if (fast.surely_right() || all_ordinary<Isa>(from, rows * length)) return;
  }
  scale_any_rows<Isa>(from, to, rows, length, gains, CarefulProduct<Isa>());
}

template <class Isa, class From, class To>
void scale_rows(const From* from, To* to, std::size_t rows, std::size_t length, const float* gains) {
  constexpr std::size_t kPiece = 8192;  // Small enough that a second attempt finds it in cache.
  if (length == 0) return;
  std::size_t rows_at_once = length < kPiece ? kPiece / length : 1;
  if (rows_at_once > kLanes<Isa>) rows_at_once -= rows_at_once % kLanes<Isa>;  // Whole groups.
  for (std::size_t row = 0; row < rows; row += rows_at_once) {
    const std::size_t piece_rows = rows - row < rows_at_once ? rows - row : rows_at_once;
    for (std::size_t i = 0; i < length; i += kPiece) {
      const std::size_t at = row * length + i;
      scale_fast_or_carefully<Isa>(from + at, to + at, piece_rows, length - i < kPiece ? length - i : kPiece,
                                   gains + row);
    }
  }
}

}  // namespace nnfold::kernels
