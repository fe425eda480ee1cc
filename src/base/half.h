// One fp16 value at a time, for the rare paths. Bulk conversion is in kernels/.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace nnfold {

inline constexpr double kHalfLargest = 65504;
inline constexpr double kHalfSmallestNormal = 0x1p-14;

inline float widen_half(std::uint16_t half) {
  const std::uint32_t magnitude = half & 0x7FFFU;
  const std::uint32_t rebias = magnitude >= 0x7C00U ? 224U << 23U : 112U << 23U;
  const float value = magnitude < 0x400U ? static_cast<float>(magnitude) * 0x1p-24F
                                         : std::bit_cast<float>((magnitude << 13U) + rebias);
  return (half & 0x8000U) != 0 ? -value : value;
}

// The fp16 value nearest to x, ties to even.
inline float round_to_half(float x) {
  const float magnitude = std::fabs(x);
  if (std::isnan(x)) return x;
  if (magnitude >= 65520.0F) return std::copysign(std::numeric_limits<float>::infinity(), x);
  // Adding 2^13 times the leading power of two pushes out all digits that fp16 lacks.
  const auto leading = std::bit_cast<float>(std::bit_cast<std::uint32_t>(magnitude) & 0x7F800000U);
  const float pusher = leading < 0x1p-14F ? 0.5F : leading * 0x1p13F;
  return std::copysign((magnitude + pusher) - pusher, x);
}

}  // namespace nnfold
