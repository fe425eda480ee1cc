// Comparisons of whole blobs after whole models, where no derived bound says anything.
#pragma once

#include <string>

#include "verify/finding.h"

namespace nnfold {

// Empirical, as a share of the blob's largest value. docs/verification.md has the measurements behind them.
inline constexpr double kFp32OutputTolerance = 1e-3;
inline constexpr double kFp16OutputTolerance = 5e-2;
inline constexpr double kInt8OutputTolerance = 2e-1;

struct BlobComparison {
  std::string layer, blob;
  Shape expected_shape, actual_shape;
  double error = 0;  // The largest difference, as a share of the largest expected value.
  double cosine = 1, snr_db = INFINITY;
  Deviation worst;
  std::int64_t finite = 0;  // Among the expected values.

  [[nodiscard]] bool is_within(double tolerance) const { return error <= tolerance; }
  // Counts these among the expected values of which the error is a share.
  void include_in_scale(const Array& expected);
};

BlobComparison compare_blobs(const Array& expected, const Array& actual);
// Unchecked if no expected value was finite.
Verdict judge(const std::vector<BlobComparison>& blobs, double tolerance);

}  // namespace nnfold
