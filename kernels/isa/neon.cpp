#include "kernels/body/table.h"

namespace nnfold::kernels {
namespace {

struct Neon {
#if defined(__aarch64__)
  using Arch = xsimd::neon64;
  static constexpr std::size_t kTileRows = 8;
  static constexpr bool kByLane = true;
  static constexpr bool kCheapShuffles = true;
#else
  using Arch = xsimd::neon;
  static constexpr std::size_t kTileRows = 4;
  static constexpr bool kByLane = false;
  static constexpr bool kCheapShuffles = false;  // Their index tables crowd the 16 registers.
#endif
  using F = xsimd::batch<float, Arch>;

  static NNFOLD_INLINE F widen(const Half* from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
  }
  static NNFOLD_INLINE void narrow(Half* to, F x) {
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x.data)));
  }

#if defined(__aarch64__)
  template <int kLane, std::size_t kRows, std::size_t kVectors>
  static NNFOLD_INLINE void accumulate_lane(F (&sums)[kRows][kVectors], const float32x4_t (&left)[kRows],
                                            const float* b) {
    NNFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      const float32x4_t right = vld1q_f32(b + 4 * v);
      NNFOLD_UNROLL
      for (std::size_t r = 0; r < kRows; ++r)
        sums[r][v] = vfmaq_laneq_f32(sums[r][v].data, right, left[r], kLane);
    }
  }

  // Four steps of the matrix kernel with one load per row of a, where broadcasts would take four.
  template <std::size_t kRows, std::size_t kVectors>
  static NNFOLD_INLINE void accumulate_by_lane(F (&sums)[kRows][kVectors], const float* (&a)[kRows],
                                               std::size_t k, const float* b, std::size_t b_stride) {
    float32x4_t left[kRows];
    NNFOLD_UNROLL
    for (std::size_t r = 0; r < kRows; ++r) left[r] = vld1q_f32(a[r] + k);
    accumulate_lane<0>(sums, left, b);
    accumulate_lane<1>(sums, left, b + b_stride);
    accumulate_lane<2>(sums, left, b + 2 * b_stride);
    accumulate_lane<3>(sums, left, b + 3 * b_stride);
  }
#endif
};

}  // namespace

constinit const Kernels kNeon = make_table<Neon>("neon");

}  // namespace nnfold::kernels
