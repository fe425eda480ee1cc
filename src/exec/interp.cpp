// Interp, as one resampling along w and one along h.
#include <cmath>

#include "exec/op.h"

namespace nnfold {
namespace {

enum ResizeType : int { kNearest = 1, kBilinear, kBicubic };

struct Sample {
  std::int64_t index;
  float weight;
};

float cubic_weight(float distance) {
  constexpr float kA = -0.75F;
  const float x = std::fabs(distance);
  return x <= 1 ? ((kA + 2) * x - (kA + 3)) * x * x + 1 : kA * (((x - 5) * x + 8) * x - 4);
}

// The same number of samples for each output index. The positions are rounded as ncnn rounds them.
std::vector<Sample> samples_along(const Params& p, bool is_width, std::int64_t input, std::int64_t output) {
  const int type = p.integer(0);
  const bool sized = p.flag(is_width ? 4 : 3) || p.flag(5) || !p.text(9).empty();
  const float step =
      sized ? static_cast<float>(input) / static_cast<float>(output) : 1 / p.real(is_width ? 2 : 1, 1);
  const bool corners = p.flag(6);
  const double ratio =
      corners ? static_cast<double>(input - 1) / static_cast<double>(std::max<std::int64_t>(output - 1, 1))
      : sized ? static_cast<double>(input) / static_cast<double>(output)
              : step;
  const auto inside = [&](float index) {
    return static_cast<std::int64_t>(std::fmin(std::fmax(static_cast<double>(index), 0), input - 1));
  };
  const int radius = type == kBicubic ? 2 : 1;
  std::vector<Sample> samples;
  for (std::int64_t i = 0; i < output; ++i) {
    const auto place = static_cast<double>(i);
    if (type == kNearest) {
      samples.push_back({inside(static_cast<float>(i) * step), 1});
      continue;
    }
    const auto at = static_cast<float>(corners ? place * ratio : (place + 0.5) * ratio - 0.5);
    for (int k = 1 - radius; k <= radius; ++k) {
      const float index = std::floor(at) + static_cast<float>(k);
      samples.push_back(
          {inside(index), type == kBicubic ? cubic_weight(at - index) : 1 - std::fabs(at - index)});
    }
  }
  return samples;
}

Array resample(const Op& op, const Array& x, int axis) {
  const AxisView view(x.shape(), axis);
  const std::int64_t extent = op.shapes[0][axis];
  const std::vector<Sample> samples = samples_along(op.p, axis == x.shape().rank() - 1, view.extent, extent);
  const std::int64_t taps = std::ssize(samples) / extent;
  Array y(x.shape().with(axis, extent), 0);
  op.spread(view.outer, extent * view.inner * taps, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t outer = begin; outer < end; ++outer) {
      const Sample* sample = samples.data();
      for (std::int64_t i = 0; i < extent; ++i) {
        float* to = &y[(outer * extent + i) * view.inner];
        for (std::int64_t t = 0; t < taps; ++t, ++sample) {
          const float* from = &x[(outer * view.extent + sample->index) * view.inner];
          for (std::int64_t k = 0; k < view.inner; ++k) to[k] += sample->weight * from[k];
        }
      }
    }
  });
  return y;
}

}  // namespace

void run_interp(Op& op) {
  const int rank = op.shapes[0].rank();
  const Array x = op.in[0].shape().rank() == 1 ? op.in[0].reshaped({op.in[0].size(), 1, 1}) : op.in[0];
  if (x.shape() == op.shapes[0] && op.p.integer(0) != kBicubic) return op.out.push_back(x);
  const Array wide = resample(op, x, rank - 1);
  op.out.push_back(rank == 2 ? wide : resample(op, wide, 1));
}

}  // namespace nnfold
