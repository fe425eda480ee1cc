// Runs of fp16 values.
#pragma once

#include "kernels/body/vector.h"

namespace nnfold::kernels {

template <class Isa>
void widen(const Half* from, float* to, std::size_t count) {
  std::size_t i = 0;
  for (; i + 4 * kLanes<Isa> <= count; i += 4 * kLanes<Isa>) {
    Floats<Isa> values[4];
    NNFOLD_UNROLL
    for (std::size_t v = 0; v < 4; ++v) values[v] = load<Isa>(from + i + v * kLanes<Isa>);
    NNFOLD_UNROLL
    for (std::size_t v = 0; v < 4; ++v) store<Isa>(to + i + v * kLanes<Isa>, values[v]);
  }
  for (; i + kLanes<Isa> <= count; i += kLanes<Isa>) store<Isa>(to + i, load<Isa>(from + i));
  if (i < count) store_part<Isa>(to + i, load_part<Isa>(from + i, count - i), count - i);
}

// Two values per 32-bit lane: adding one to an exponent of all ones carries into that value's sign bit.
template <class Isa>
NNFOLD_INLINE Ints<Isa> exponent_carries(const Half* values) {
  typename Ints<Isa>::register_type pairs;
  __builtin_memcpy(&pairs, values, sizeof pairs);
  return (Ints<Isa>(pairs) & Ints<Isa>(0x7C007C00)) + Ints<Isa>(0x04000400);
}

template <class Isa>
bool all_finite(const Half* values, std::size_t count) {
  constexpr std::size_t kStep = 2 * kLanes<Isa>;
  Ints<Isa> carries(0);
  std::size_t i = 0;
  for (; i + 4 * kStep <= count; i += 4 * kStep) {
    NNFOLD_UNROLL
    for (std::size_t v = 0; v < 4; ++v) carries = carries | exponent_carries<Isa>(values + i + v * kStep);
  }
  for (; i + kStep <= count; i += kStep) carries = carries | exponent_carries<Isa>(values + i);
  bool finite = !xsimd::any((carries & Ints<Isa>(~0x7FFF7FFF)) != Ints<Isa>(0));
  for (; i < count; ++i) finite = finite && (values[i] & 0x7C00) != 0x7C00;
  return finite;
}

}  // namespace nnfold::kernels
