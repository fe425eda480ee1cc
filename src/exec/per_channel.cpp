// The layers with values for each index of the outermost axis.
#include <cmath>

#include "exec/op.h"

namespace nnfold {
namespace {

// `for_channel(c)` gives the function to apply to channel c.
template <class ForChannel>
void map_channels(Op& op, ForChannel for_channel) {
  const Array x = op.in_place();
  const std::int64_t plane = x.size() / x.shape()[0];
  op.spread(x.shape()[0], plane, [&](std::int64_t begin, std::int64_t end) {
    // Planes of one value have a loop of their own, so that it too vectorises.
    for (std::int64_t c = begin; plane == 1 && c < end; ++c) x[c] = for_channel(c)(x[c]);
    for (std::int64_t c = begin; plane > 1 && c < end; ++c) {
      float* values = &x[c * plane];
      std::transform(values, values + plane, values, for_channel(c));
    }
  });
}

}  // namespace

void run_batch_norm(Op& op) {
  const Array slope = op.tensor(0), mean = op.tensor(1), variance = op.tensor(2), bias = op.tensor(3);
  const float epsilon = op.p.real(1);
  map_channels(op, [&](std::int64_t c) {
    const double deviation = std::sqrt(static_cast<double>(variance[c] + epsilon));
    const double gain = slope[c] / (deviation == 0 ? 0.0001F : deviation);
    return [a = static_cast<float>(gain), b = static_cast<float>(bias[c] - gain * mean[c])](float x) {
      return a * x + b;
    };
  });
}

void run_scale(Op& op) {
  const Array scale = op.layer.tensors.empty() ? op.in[1] : op.tensor(0);
  const Array bias = op.layer.tensors.size() > 1 ? op.tensor(1) : Array();
  map_channels(op, [&](std::int64_t c) {
    return [a = scale[c], b = bias.empty() ? 0 : bias[c]](float x) { return a * x + b; };
  });
}

void run_bias(Op& op) {
  const Array bias = op.tensor(0);
  const bool has_channels = op.shapes[0].rank() >= 3;
  map_channels(op,
               [&](std::int64_t c) { return [b = bias[has_channels ? c : 0]](float x) { return x + b; }; });
}

void run_prelu(Op& op) {
  const Array slopes = op.tensor(0);
  map_channels(op, [&](std::int64_t c) {
    return [slope = slopes[slopes.size() > 1 ? c : 0]](float x) {
      return std::max(x, 0.0F) + std::min(x, 0.0F) * slope;
    };
  });
}

}  // namespace nnfold
