// Moves between lanes. xsimd 8 has no general shuffle, so this one is the compiler's.
#pragma once

#include <utility>

#include "kernels/body/vector.h"

namespace nnfold::kernels {

// Lane i of the result is lane Pattern::kSource<i> of `low` followed by `high`.
template <class Isa, class Pattern, std::size_t... kLane>
NNFOLD_INLINE Floats<Isa> shuffle(Floats<Isa> low, Floats<Isa> high, std::index_sequence<kLane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(low.data, high.data, Pattern::template kSource<kLane>...);
#else
  using Sources [[gnu::vector_size(sizeof low)]] = std::uint32_t;
  return __builtin_shuffle(low.data, high.data, Sources{Pattern::template kSource<kLane>...});
#endif
}

template <class Isa, class Pattern>
NNFOLD_INLINE Floats<Isa> shuffle(Floats<Isa> low, Floats<Isa> high) {
  return shuffle<Isa, Pattern>(low, high, std::make_index_sequence<kLanes<Isa>>());
}

// Within each group of kGroup lanes: every other run of kRun lanes, first of one vector and then of the
// other.
template <class Isa, std::size_t kGroup, std::size_t kRun, std::size_t kOdd>
struct EveryOtherRun {
  static constexpr std::size_t kHalf = kGroup / 2;
  template <std::size_t kLane>
  static constexpr std::size_t kSource = (kLane % kGroup / kHalf * kLanes<Isa>)+(kLane / kGroup * kGroup) +
                                         (kLane % kHalf / kRun * 2 + kOdd) * kRun + kLane % kRun;
};

// Lane i of the result combines all lanes of vectors[i], for i < kCount. This takes three operations per
// vector at any width. Runs of four lanes move last, since x86 shuffles across them slowly.
template <class Isa, std::size_t kCount, class Combine, std::size_t kSpan = kLanes<Isa>>
NNFOLD_INLINE Floats<Isa> reduce_each(const Floats<Isa>* vectors) {
  if constexpr (kSpan == 1) {
    return vectors[0];
  } else {
    constexpr std::size_t kHalf = kSpan / 2;
    constexpr std::size_t kGroup = kSpan <= 4 ? 4 : kLanes<Isa>;
    constexpr std::size_t kRun = kSpan <= 4 ? 1 : 4;
    const Floats<Isa> low = reduce_each<Isa, kCount, Combine, kHalf>(vectors);
    Floats<Isa> high = low;
    if constexpr (kCount > kHalf) high = reduce_each<Isa, kCount - kHalf, Combine, kHalf>(vectors + kHalf);
    return Combine::apply(shuffle<Isa, EveryOtherRun<Isa, kGroup, kRun, 0>>(low, high),
                          shuffle<Isa, EveryOtherRun<Isa, kGroup, kRun, 1>>(low, high));
  }
}

template <class Isa>
struct Sum {
  static NNFOLD_INLINE Floats<Isa> apply(Floats<Isa> a, Floats<Isa> b) { return a + b; }
};

// All bits of the first `count` lanes.
template <class Isa>
NNFOLD_INLINE Ints<Isa> first_lanes(std::size_t count) {
  static constexpr std::int32_t kOnesThenZeros[2 * kMostLanes] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                                                  -1, -1, -1, -1, -1, -1, -1, -1};
  return Ints<Isa>::load_unaligned(kOnesThenZeros + kMostLanes - count);
}

template <class Isa>
NNFOLD_INLINE Floats<Isa> load_masked(const float* from, Ints<Isa> mask) {
  return as_floats(as_ints(load<Isa>(from)) & mask);
}

}  // namespace nnfold::kernels
