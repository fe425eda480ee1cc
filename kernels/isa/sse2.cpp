#include "kernels/body/table.h"

namespace nnfold::kernels {
namespace {

// SSE2 has no fp16 conversion, so both directions work on the bits.
struct Sse2 {
  using Arch = xsimd::sse2;
  using F = xsimd::batch<float, Arch>;
  using I = xsimd::batch<std::int32_t, Arch>;
  static constexpr std::size_t kTileRows = 4;
  static constexpr bool kByLane = false;
  static constexpr bool kCheapShuffles = true;

  static constexpr std::int32_t kRebias = (127 - 15) << 23;
  static constexpr std::int32_t kSmallestNormalHalf = (127 - 14) << 23;

  static NNFOLD_INLINE F widen(const Half* from) {
    const I half = _mm_unpacklo_epi16(_mm_loadu_si64(from), _mm_setzero_si128());
    const I magnitude = half & I(0x7FFF);
    const I normal = (magnitude << 13) + I(kRebias);
    const I subnormal = as_ints(xsimd::to_float(magnitude) * F(0x1p-24F));
    const I finite = xsimd::select(magnitude < I(0x0400), subnormal, normal);
    return as_floats(xsimd::select(magnitude > I(0x7BFF), normal + I(kRebias), finite) |
                     ((half ^ magnitude) << 16));
  }

  static NNFOLD_INLINE void narrow(Half* to, F x) {
    const I magnitude = as_ints(x) & I(kMagnitudeBits);
    // The last place of 0.5 is 2^-24, so the addition rounds as an fp16 subnormal does.
    const I subnormal = as_ints(as_floats(magnitude) + F(0.5F)) - as_ints(F(0.5F));
    const I normal = (magnitude - I(kRebias) + I(0xFFF) + ((magnitude >> 13) & I(1))) >> 13;
    const I finite =
        xsimd::select(magnitude < I(kSmallestNormalHalf), subnormal, xsimd::min(normal, I(0x7C00)));
    const I sign = (as_ints(x) ^ magnitude) >> 16;  // Sign-extended, so that the signed pack keeps it.
    const I half = xsimd::select(magnitude > I(kInfinityBits), I(0x7E00), finite) | sign;
    _mm_storeu_si64(to, _mm_packs_epi32(half, half));
  }
};

}  // namespace

constinit const Kernels kSse2 = make_table<Sse2>("sse2");

}  // namespace nnfold::kernels
