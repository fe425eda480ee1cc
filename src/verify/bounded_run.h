// Runs layers on values that each carry a bound on their rounding error, and carries the bounds along.
#pragma once

#include "verify/region.h"

namespace nnfold {

// How many fp32 roundings one layer is allowed, in whichever tool or runtime computed it.
inline constexpr float kLayerError = 16 * kFp32Unit;

struct Bounded {
  Array value, bound;

  // With the error of one layer.
  static Bounded fresh(const Array& value);
};

// `values` is indexed by ValueId and holds the inputs. Linear layers are allowed the error of weights in
// `storage`. Throws Unrunnable.
void run_bounded(std::span<const Step> steps, std::vector<Bounded>& values, Storage storage,
                 const Machine& machine);

// Also counts the elements that were finite in `expected`.
Finding compare_bounded(const Bounded& expected, const Bounded& actual, int channel_axis,
                        std::int64_t& finite);

}  // namespace nnfold
