#include "kernels/body/table.h"

namespace nnfold::kernels {
namespace {

struct Avx512 {
  using Arch = xsimd::avx512f;
  static constexpr std::size_t kTileRows = 8;
  static constexpr bool kByLane = false;
  static constexpr bool kCheapShuffles = true;

  static NNFOLD_INLINE xsimd::batch<float, Arch> widen(const Half* from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
  }
  static NNFOLD_INLINE void narrow(Half* to, xsimd::batch<float, Arch> x) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                        _mm512_maskz_cvtps_ph(0xFFFF, x.data, _MM_FROUND_TO_NEAREST_INT));
  }
};

}  // namespace

constinit const Kernels kAvx512 = make_table<Avx512>("avx512");

}  // namespace nnfold::kernels
