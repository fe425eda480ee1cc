// What a check finds. docs/verification.md derives the bounds.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "exec/array.h"
#include "model/tensor.h"

namespace nnfold {

// Worst last.
enum class Verdict : std::uint8_t { Agree, Unchecked, Differ };

inline constexpr double kFp32Unit = 0x1p-24;   // Half a unit in the last place, relatively.
inline constexpr double kFp16Unit = 0x1p-10;   // A whole one, since other tools truncate.
inline constexpr double kZeroedBelow = 1e-30;  // Other tools write smaller fp32 weights as zero.

inline double rounding_unit(Storage storage) { return storage == Storage::Fp16 ? kFp16Unit : kFp32Unit; }

// Two values that should be equal.
struct Deviation {
  const char* what = "";  // "weight", "bias" or "value"; empty if nothing was compared.
  std::int64_t channel = 0, index = 0;
  double expected = 0, actual = 0;
  double bound = 0;
  double share = 0;  // Of the bound; above 1 the values differ.
  Storage storage = Storage::Fp32;

  // Values that are both not finite agree.
  static double share_of(double expected, double actual, double bound) {
    if (expected == actual || (!std::isfinite(expected) && !std::isfinite(actual))) return 0;
    const double share = std::fabs(actual - expected) / bound;
    return std::isnan(share) ? INFINITY : share;
  }
  [[nodiscard]] bool exists() const { return *what != '\0'; }
  [[nodiscard]] double absolute() const { return share == 0 ? 0 : std::fabs(actual - expected); }
  [[nodiscard]] double relative() const {
    return share == 0 ? 0 : absolute() / std::max(std::fabs(expected), std::fabs(actual));
  }
  [[nodiscard]] double ulps() const;
  void keep_worse(const Deviation& other) {
    if (other.exists() && (!exists() || other.share > share)) *this = other;
  }
};

// The worst element, where `bound(i)` is what element i may be off by.
template <class Bound>
Deviation worst_deviation(const char* what, const Array& expected, const Array& actual, int channel_axis,
                          const Bound& bound) {
  Deviation worst{.what = what, .expected = expected[0], .actual = actual[0]};
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    if (expected[i] == actual[i]) continue;
    const double allowed = bound(i);
    const double share = Deviation::share_of(expected[i], actual[i], allowed);
    if (share > worst.share) worst = {what, 0, i, expected[i], actual[i], allowed, share};
  }
  const AxisView view(expected.shape(), channel_axis);
  worst.channel = worst.index / view.inner % view.extent;
  return worst;
}

struct Finding {
  enum class Method : std::uint8_t { Identical, Storage, Executed };

  Verdict verdict = Verdict::Agree;
  Method method = Method::Identical;
  Deviation worst;
  std::string cause;  // Where no deviation says it.
  bool only_shapes_differ = false;
  std::int64_t underflowed_channels = 0;
  int goal = 0;  // Which of the region's outputs this is about.

  static Finding differs(std::string cause) {
    return {Verdict::Differ, Method::Executed, {}, std::move(cause)};
  }
  static Finding unchecked(std::string cause) {
    return {Verdict::Unchecked, Method::Executed, {}, std::move(cause)};
  }
  static Finding shapes_differ(const Shape& expected, const Shape& actual);

  [[nodiscard]] bool agrees() const { return verdict == Verdict::Agree; }
  void add(const Deviation& deviation) {
    worst.keep_worse(deviation);
    if (worst.share > 1) verdict = Verdict::Differ;
  }
  // For a part of the same region that agreed.
  void add(const Finding& part) {
    add(part.worst);
    method = std::max(method, part.method);
    underflowed_channels += part.underflowed_channels;
  }
};

}  // namespace nnfold
