#include "kernels/body/table.h"

namespace nnfold::kernels {
namespace {

struct Avx2 {
  using Arch = xsimd::fma3<xsimd::avx2>;
  static constexpr std::size_t kTileRows = 6;
  static constexpr bool kByLane = false;
  static constexpr bool kCheapShuffles = true;

  static NNFOLD_INLINE xsimd::batch<float, Arch> widen(const Half* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }
  static NNFOLD_INLINE void narrow(Half* to, xsimd::batch<float, Arch> x) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(x.data, _MM_FROUND_TO_NEAREST_INT));
  }
};

}  // namespace

constinit const Kernels kAvx2 = make_table<Avx2>("avx2");

}  // namespace nnfold::kernels
