// What the kernel tests share: a fixture per ISA, guarded buffers, and fp16 written from its definition.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "base/random.h"
#include "kernels/dispatch.h"

namespace nnfold::kernels::tester {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

class EveryIsa : public testing::TestWithParam<const Kernels*> {
 protected:
  const Kernels& isa_ = *GetParam();
  const std::size_t lanes_ = isa_.lanes;

  // Fixed, so that a failure repeats.
  float random() { return random_unit(1, drawn_++); }
  std::vector<float> random_values(std::size_t count) {
    std::vector<float> values(count);
    std::generate(values.begin(), values.end(), [this] { return random(); });
    return values;
  }

 private:
  std::uint32_t drawn_ = 0;
};

#define NNFOLD_ON_EVERY_ISA(Suite)                                                                    \
  INSTANTIATE_TEST_SUITE_P(Kernels, Suite, testing::ValuesIn(supported().begin(), supported().end()), \
                           [](const auto& test) { return std::string(test.param->name); })

// Where a buffer lies between two pages that fault when touched.
enum class Place { AtStart, Unaligned, AtEnd };
inline constexpr std::array kPlaces{Place::AtStart, Place::Unaligned, Place::AtEnd};

// Holds one buffer at a time. Its margins are all ones, which is NaN in both formats.
template <class T>
class Guarded {
 public:
  Guarded() {
    void* memory = mmap(nullptr, kBytes + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    begin_ = static_cast<T*>(memory) + page_ / sizeof(T);
    if (mprotect(begin_, kBytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  }
  ~Guarded() { munmap(begin_ - page_ / sizeof(T), kBytes + 2 * page_); }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  // A buffer of NaN.
  T* output(std::size_t count, Place place) {
    constexpr std::size_t kCapacity = kBytes / sizeof(T);
    if (count >= kCapacity) throw std::bad_alloc();
    const std::size_t at = place == Place::AtEnd ? kCapacity - count : place == Place::Unaligned ? 1 : 0;
    const std::size_t before = std::min(at, kMargin), after = std::min(kCapacity - at - count, kMargin);
    margins_ = {{{begin_ + at - before, before}, {begin_ + at + count, after}}};
    std::memset(margins_[0].data(), 0xFF, (before + count + after) * sizeof(T));
    return begin_ + at;
  }

  const T* input(const std::vector<T>& values, Place place) {
    T* buffer = output(values.size(), place);
    std::copy(values.begin(), values.end(), buffer);
    return buffer;
  }

  [[nodiscard]] bool margins_intact() const {
    for (const std::span<T> margin : margins_) {
      for (const std::byte byte : std::as_bytes(margin)) {
        if (byte != std::byte{0xFF}) return false;
      }
    }
    return true;
  }

 private:
  static constexpr std::size_t kBytes = 1U << 20U;  // Whole pages of any size.
  static constexpr std::size_t kMargin = 2 * kMostLanes;

  std::size_t page_ = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  T* begin_ = nullptr;
  std::array<std::span<T>, 2> margins_;
};

inline std::uint32_t bits_of(float x) { return std::bit_cast<std::uint32_t>(x); }
inline std::uint32_t bits_of(Half x) { return x; }

inline float value_of(float x) { return x; }
inline float value_of(Half x) {
  const int exponent = x >> 10 & 31, fraction = x & 1023;
  float magnitude = fraction == 0 ? kInfinity : kNan;
  if (exponent < 31)
    magnitude =
        std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1024 : 0)), std::max(exponent, 1) - 25);
  return x >= 0x8000 ? -magnitude : magnitude;
}

// The nearest value of the type, ties to even.
template <class T>
T stored_as(float x) {
  if constexpr (std::is_same_v<T, float>) {
    return x;
  } else {
    if (std::isnan(x)) return 0x7E00;
    const float magnitude = std::min(std::fabs(x), 65536.0F);
    const int exponent = std::ilogb(std::max(magnitude, 0x1p-14F));
    const auto steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
    return static_cast<Half>((exponent + 14) * 1024 + steps + (std::signbit(x) ? 0x8000 : 0));
  }
}

}  // namespace nnfold::kernels::tester
