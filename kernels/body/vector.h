// What the kernel bodies need beyond xsimd, in a form that versions 8 to 14 all accept.
//
// An `Isa` supplies Arch, kTileRows, kByLane, kCheapShuffles, and widen and narrow for one vector of fp16
// values.
#pragma once

#include <xsimd/xsimd.hpp>

#include "kernels/kernels.h"

#define NNFOLD_INLINE inline __attribute__((always_inline))
// For a hot loop that should have all the registers to itself.
#define NNFOLD_OUTLINE __attribute__((noinline))
#define NNFOLD_UNROLL _Pragma("GCC unroll 32")

namespace nnfold::kernels {

template <class Isa>
using Floats = xsimd::batch<float, typename Isa::Arch>;
template <class Isa>
using Ints = xsimd::batch<std::int32_t, typename Isa::Arch>;
template <class Isa>
inline constexpr std::size_t kLanes = Floats<Isa>::size;

inline constexpr std::int32_t kMagnitudeBits = 0x7FFFFFFF;
inline constexpr std::int32_t kSmallestNormalBits = 0x00800000;
inline constexpr std::int32_t kInfinityBits = 0x7F800000;
inline constexpr std::int32_t kNanBits = 0x7FC00000;

template <class Arch>
NNFOLD_INLINE xsimd::batch<std::int32_t, Arch> as_ints(xsimd::batch<float, Arch> x) {
  return __builtin_bit_cast(typename xsimd::batch<std::int32_t, Arch>::register_type, x.data);
}

template <class Arch>
NNFOLD_INLINE xsimd::batch<float, Arch> as_floats(xsimd::batch<std::int32_t, Arch> x) {
  return __builtin_bit_cast(typename xsimd::batch<float, Arch>::register_type, x.data);
}

template <class Isa>
NNFOLD_INLINE Floats<Isa> load(const float* from) {
  return Floats<Isa>::load_unaligned(from);
}
template <class Isa>
NNFOLD_INLINE Floats<Isa> load(const Half* from) {
  return Isa::widen(from);
}
template <class Isa>
NNFOLD_INLINE void store(float* to, Floats<Isa> x) {
  x.store_unaligned(to);
}
template <class Isa>
NNFOLD_INLINE void store(Half* to, Floats<Isa> x) {
  Isa::narrow(to, x);
}

// The first `count` lanes; the others are zero. A call to memcpy would make the caller spill its vectors.
template <class Isa, class T>
NNFOLD_INLINE Floats<Isa> load_part(const T* from, std::size_t count) {
  T lanes[kLanes<Isa>];
  NNFOLD_UNROLL
  for (std::size_t i = 0; i < kLanes<Isa>; ++i) lanes[i] = i < count ? from[i] : T{};
  return load<Isa>(lanes);
}

template <class Isa, class T>
NNFOLD_INLINE void store_part(T* to, Floats<Isa> x, std::size_t count) {
  T lanes[kLanes<Isa>];
  store<Isa>(lanes, x);
  NNFOLD_UNROLL
  for (std::size_t i = 0; i < kLanes<Isa>; ++i) {
    if (i < count) to[i] = lanes[i];
  }
}

}  // namespace nnfold::kernels
