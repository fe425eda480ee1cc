// Seeded numbers that are the same on every platform, and addressable, so that threads need no shared state.
#pragma once

#include <cstdint>
#include <string_view>

namespace nnfold {

inline std::uint64_t mix_seed(std::uint64_t seed, std::uint64_t salt) {
  std::uint64_t x = seed + (salt + 1) * 0x9E3779B97F4A7C15ULL;  // SplitMix64
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31U);
}

inline std::uint64_t mix_seed(std::uint64_t seed, std::string_view text) {
  for (const char c : text) seed = (seed ^ static_cast<unsigned char>(c)) * 0x100000001B3ULL;  // FNV-1a
  return mix_seed(seed, text.size());
}

// Uniform in [-1, 1). 32-bit arithmetic only, so that loops over the index vectorise.
inline float random_unit(std::uint64_t seed, std::uint32_t index) {
  std::uint32_t x = index * 0x9E3779B9U + static_cast<std::uint32_t>(seed);
  x = (x ^ (x >> 16U)) * 0x85EBCA6BU;
  x = (x ^ (x >> 13U) ^ static_cast<std::uint32_t>(seed >> 32U)) * 0xC2B2AE35U;
  return static_cast<float>(static_cast<std::int32_t>(x ^ (x >> 16U)) >> 8) * 0x1p-23F;
}

}  // namespace nnfold
