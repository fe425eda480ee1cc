// Runs of fp16 values.
#pragma once

#include "kernels/body/vector.h"

namespace nnfold::kernels {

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
