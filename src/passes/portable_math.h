// Functions from +, -, * and / alone, so that their results do not depend on the platform's libm.
// They are good to 1e-13, far beyond the floats that they end up in.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace nnfold::portable {

// exp(x) - 1 for |x| <= 0.5.
inline double small_expm1(double x) {
  double sum = 0;
  for (int n = 18; n >= 1; --n) sum = (sum + 1) * x / n;
  return sum;
}

inline double exp(double x) {
  if (std::isnan(x)) return x;
  const double bounded = std::clamp(x, -800.0, 800.0);
  const double doublings = std::floor(bounded / std::numbers::ln2 + 0.5);
  return std::ldexp(1 + small_expm1(bounded - doublings * std::numbers::ln2), static_cast<int>(doublings));
}

inline double log(double x) {
  if (!(x > 0) || std::isinf(x)) return std::numeric_limits<double>::quiet_NaN();
  int exponent = 0;
  double mantissa = std::frexp(x, &exponent);
  if (mantissa < std::numbers::sqrt2 / 2) {
    mantissa *= 2;
    --exponent;
  }
  const double t = (mantissa - 1) / (mantissa + 1);  // log = 2 * atanh(t)
  double sum = 0;
  for (int n = 25; n >= 1; n -= 2) sum = sum * t * t + 1.0 / n;
  return 2 * t * sum + exponent * std::numbers::ln2;
}

inline double tanh(double x) {
  const double grown = std::fabs(x) < 0.25 ? small_expm1(2 * x) : exp(2 * std::min(x, 40.0)) - 1;
  return grown / (grown + 2);
}

}  // namespace nnfold::portable
