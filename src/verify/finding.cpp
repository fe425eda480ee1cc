#include "verify/finding.h"

#include <fmt/format.h>

namespace nnfold {

double Deviation::ulps() const {
  const bool half = storage == Storage::Fp16;
  const double size = std::max({std::fabs(expected), std::fabs(actual), half ? 0x1p-14 : 0x1p-126});
  return share == 0 || !std::isfinite(size) ? absolute()
                                            : std::ldexp(absolute(), (half ? 10 : 23) - std::ilogb(size));
}

Finding Finding::shapes_differ(const Shape& expected, const Shape& actual) {
  Finding finding = differs(
      fmt::format("its shape is {} in the first model and {} in the second", expected.text(), actual.text()));
  finding.only_shapes_differ = expected.count() == actual.count();
  return finding;
}

}  // namespace nnfold
