// What the shape rules work with. Each returns false if the layer cannot take its bottoms.
#pragma once

#include "shape/geometry.h"
#include "shape/rules.h"

namespace nnfold {

struct RuleContext {
  const Layer& layer;
  const Params& p;
  std::span<Shape> in;
  std::vector<Shape>& out;
  Coincidences& coincidences;
  bool anything = false;

  bool yield(const Shape& shape) {
    out.push_back(shape);
    return true;
  }
  bool yield_anything() { return anything = true; }

  bool happen_to_match(Extent a, Extent b) {
    const std::uint32_t bit = 1U << coincidences.count++;
    if (surely_equal(a, b) || (known(a) && known(b))) {
      coincidences.answers = a == b ? coincidences.answers | bit : coincidences.answers & ~bit;
    } else {
      coincidences.assumed |= bit;
    }
    return (coincidences.answers & bit) != 0;
  }
};

// Requires an axis to have the given extent, if that is known.
inline bool force(Shape& shape, int axis, Extent extent) {
  if (known(extent) && !known(shape[axis])) shape.set(axis, extent);
  return !known(extent) || shape[axis] == extent;
}
inline bool force_width(Shape& shape, Extent extent) { return force(shape, shape.rank() - 1, extent); }
// Requires the number of elements to be `count`.
bool force_count(Shape& shape, std::int64_t count);

inline Extent times(Extent a, Extent b) {
  return a == 1                 ? b
         : b == 1               ? a
         : known(a) && known(b) ? std::min(std::min(a, kImpossible) * std::min(b, kImpossible), kImpossible)
                                : 0;
}
inline Extent plus(Extent a, std::int64_t amount) {
  return amount == 0 ? a : !known(a) ? 0 : a + amount > 0 ? a + amount : kImpossible;
}
inline Extent divided(Extent a, std::int64_t by) {
  return by <= 0 || (known(a) && a < by) ? kImpossible : by == 1 ? a : known(a) ? a / by : 0;
}

// rules_compute.cpp
bool convolution_rule(RuleContext& c);
bool inner_product_rule(RuleContext& c);
bool gemm_rule(RuleContext& c);
bool matmul_rule(RuleContext& c);
bool einsum_rule(RuleContext& c);
bool binary_rule(RuleContext& c);
bool eltwise_rule(RuleContext& c);
bool per_channel_rule(RuleContext& c);
bool row_norm_rule(RuleContext& c);
bool pooling_rule(RuleContext& c);
bool reduction_rule(RuleContext& c);
bool recurrent_rule(RuleContext& c);
bool attention_rule(RuleContext& c);
bool sdpa_rule(RuleContext& c);
bool rotary_rule(RuleContext& c);
bool prior_box_rule(RuleContext& c);
bool spectrogram_rule(RuleContext& c);
bool inverse_spectrogram_rule(RuleContext& c);

// rules_layout.cpp
bool reshape_rule(RuleContext& c);
bool flatten_rule(RuleContext& c);
bool squeeze_rule(RuleContext& c);
bool expand_dims_rule(RuleContext& c);
bool permute_rule(RuleContext& c);
bool concat_rule(RuleContext& c);
bool slice_rule(RuleContext& c);
bool crop_rule(RuleContext& c);
bool padding_rule(RuleContext& c);
bool interp_rule(RuleContext& c);
bool tile_rule(RuleContext& c);
bool block_shuffle_rule(RuleContext& c);
bool fold_rule(RuleContext& c);
bool grid_sample_rule(RuleContext& c);
bool diag_rule(RuleContext& c);

}  // namespace nnfold
