#pragma once

#include "kernels/body/compare.h"
#include "kernels/body/fold.h"
#include "kernels/body/half.h"
#include "kernels/body/matrix.h"
#include "kernels/isa/tables.h"

namespace nnfold::kernels {

template <class Isa>
constexpr Kernels make_table(const char* name) {
  static_assert(kLanes<Isa> <= kMostLanes);
  return {.name = name,
          .lanes = kLanes<Isa>,
          .scale_rows_f32_f32 = scale_rows<Isa, float, float>,
          .scale_rows_f32_f16 = scale_rows<Isa, float, Half>,
          .scale_rows_f16_f32 = scale_rows<Isa, Half, float>,
          .scale_rows_f16_f16 = scale_rows<Isa, Half, Half>,
          .widen_f16 = widen<Isa>,
          .all_finite_f16 = all_finite<Isa>,
          .multiply_f32 = multiply<Isa>,
          .multiply_transposed_f32 = multiply_transposed<Isa>,
          .weighted_sum_f32 = weighted_sum<Isa>,
          .compare_rows_f32 = compare_rows<Isa>};
}

}  // namespace nnfold::kernels
