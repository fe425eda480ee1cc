// The size expressions of Reshape, Crop and Interp, such as "-1,*(0h,2),1c".
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "shape/shape.h"

namespace nnfold {

struct SizeValue {
  bool is_known = false;
  std::int64_t value = 0;  // If not known: the unknown Extent that it copies, or 0.
};

// Nothing if the expression is malformed or names a bottom that does not exist.
std::optional<std::vector<SizeValue>> evaluate_sizes(std::string_view expression,
                                                     std::span<const Shape> bottoms);

}  // namespace nnfold
