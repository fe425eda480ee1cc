// Which layers would overflow or drift where ncnn holds weights and blobs in fp16.
#pragma once

#include <set>

#include "base/half.h"
#include "verify/end_to_end.h"

namespace nnfold {

struct HalfLayer {
  std::string layer, type, blob;
  double peak = 0;  // Of its weights, inputs and outputs, in fp32.
  const char* peak_in = "";
  double drift = 0;  // What fp16 changes in this layer alone, as a share of its largest output.

  static constexpr double kTolerableDrift = 1e-2;

  [[nodiscard]] double headroom() const { return kHalfLargest / peak; }
  [[nodiscard]] bool overflows() const { return peak >= 65520; }
  [[nodiscard]] bool is_troubled() const { return overflows() || drift > kTolerableDrift; }
};

struct HalfTrouble {
  HalfLayer now;
  std::optional<HalfLayer> before;  // The same layer in the first model.

  [[nodiscard]] bool got_worse() const {
    return before && (now.overflows() ? now.peak > 1.5 * before->peak : now.drift > 1.5 * before->drift);
  }
};

struct HalfReport {
  std::set<std::string> unguarded;  // See model/fp32_mask.h.
  std::vector<HalfTrouble> troubles;
  std::optional<HalfLayer> tightest;    // The layer with the least headroom.
  std::vector<BlobComparison> outputs;  // The second model in fp16, against the first in fp32.
};

HalfReport check_half_precision(const Model& a, const Model& b, const RunPlan& plan, const Machine& machine);

}  // namespace nnfold
