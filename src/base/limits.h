// The stated limits (docs/formats.md). Input past one is refused before anything is allocated for it.
#pragma once

#include <cstdint>

namespace nnfold::limits {

inline constexpr std::int64_t kLayers = 2'000'000;
inline constexpr std::int64_t kBlobsPerLayer = 65'536;
inline constexpr std::int64_t kLineBytes = 16 << 20;
inline constexpr std::int64_t kParamFileBytes = 512 << 20;
inline constexpr std::size_t kNameBytes = 255;
// ncnn counts the elements of a tensor, and of a blob's channel, in an int.
inline constexpr std::int64_t kElements = 0x7FFFFFFF;
inline constexpr std::int64_t kChannels = 1 << 24;
inline constexpr int kThreads = 256;

}  // namespace nnfold::limits
