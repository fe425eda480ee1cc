#include "verify/outputs.h"

namespace nnfold {

void BlobComparison::include_in_scale(const Array& expected) {
  if (!worst.exists()) return;
  worst.bound = std::max<double>(worst.bound, expected.peak());
  error = worst.share = Deviation::share_of(worst.expected, worst.actual, worst.bound);
}

BlobComparison compare_blobs(const Array& expected, const Array& actual) {
  BlobComparison result{.expected_shape = expected.shape(), .actual_shape = actual.shape()};
  if (expected.shape() != actual.shape()) {
    result.error = INFINITY;
    result.cosine = result.snr_db = NAN;
    return result;
  }
  double peak = kZeroedBelow, dot = 0, expected_squares = 0, actual_squares = 0, noise = 0;
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const double a = expected[i], b = actual[i];
    if (!std::isfinite(a) && !std::isfinite(b)) continue;
    if (std::isfinite(a)) {
      peak = std::max(peak, std::fabs(a));
      ++result.finite;
    }
    dot += a * b;
    expected_squares += a * a;
    actual_squares += b * b;
    noise += (a - b) * (a - b);
  }
  result.worst = worst_deviation("value", expected, actual, 0, [&](std::int64_t) { return peak; });
  result.error = result.worst.share;
  if (noise != 0) {
    result.cosine = dot / std::sqrt(expected_squares * actual_squares);
    result.snr_db = 10 * std::log10(expected_squares / noise);
  }
  return result;
}

Verdict judge(const std::vector<BlobComparison>& blobs, double tolerance) {
  if (!std::all_of(blobs.begin(), blobs.end(),
                   [&](const BlobComparison& blob) { return blob.is_within(tolerance); }))
    return Verdict::Differ;
  return std::any_of(blobs.begin(), blobs.end(), [](const BlobComparison& blob) { return blob.finite > 0; })
             ? Verdict::Agree
             : Verdict::Unchecked;
}

}  // namespace nnfold
