// The layers that summarise windows or whole axes.
#include <cfloat>
#include <cmath>

#include "exec/op.h"

namespace nnfold {
namespace {

// The input cells of one output cell along one axis, and how many cells an average counts there.
struct PoolCell {
  std::int64_t begin, end, counted;
};

PoolCell pool_cell(const Pooling& pooling, const WindowAxis& axis, const Sweep& sweep, std::int64_t i) {
  if (!pooling.windowed()) {
    const std::int64_t begin = i * sweep.input / sweep.output;
    const std::int64_t end = ((i + 1) * sweep.input + sweep.output - 1) / sweep.output;
    return {begin, end, end - begin};
  }
  // In the padded input. ncnn leaves the stated pads out of an average, but counts automatic ones.
  std::int64_t begin = i * axis.stride;
  std::int64_t end = begin + axis.kernel;
  if (pooling.average && !pooling.counts_padding) {
    const std::int64_t after = pooling.pad_mode == Pooling::kRoundUp ? sweep.after : axis.pad_after;
    begin = std::max(begin, axis.pad_before);
    end = std::min(end, sweep.before + sweep.input + sweep.after - after);
  }
  return {std::max<std::int64_t>(begin - sweep.before, 0), std::min(end - sweep.before, sweep.input),
          std::max<std::int64_t>(end - begin, 0)};
}

float pool(const float* plane, const Sweeps& sweeps, const PoolCell& x, const PoolCell& y, const PoolCell& z,
           bool average) {
  double sum = 0;
  float peak = -FLT_MAX;
  for (std::int64_t k = z.begin; k < z.end; ++k) {
    for (std::int64_t j = y.begin; j < y.end; ++j) {
      const float* row = plane + (k * sweeps[1].input + j) * sweeps[0].input;
      for (std::int64_t i = x.begin; i < x.end; ++i) {
        sum += row[i];
        peak = std::max(peak, row[i]);
      }
    }
  }
  return average ? static_cast<float>(
                       sum / (static_cast<double>(x.counted * y.counted) * static_cast<double>(z.counted)))
                 : peak;
}

enum ReductionCode : int {
  kSum,
  kAbsSum,
  kSquareSum,
  kMean,
  kMax,
  kMin,
  kProduct,
  kL1,
  kL2,
  kLogSum,
  kLogSumExp
};

double reduce(int code, double held, double x) {
  switch (code) {
    case kAbsSum:
    case kL1: return held + std::fabs(x);
    case kSquareSum:
    case kL2: return held + x * x;
    case kMax: return std::max(held, x);
    case kMin: return std::min(held, x);
    case kProduct: return held * x;
    case kLogSumExp: return held + std::exp(x);
    default: return held + x;
  }
}

}  // namespace

void run_pooling(Op& op) {
  const Pooling pooling(op.layer);
  const Array& x = op.in[0];
  const Sweeps sweeps = pooling.sweeps(x.shape());
  std::array<std::vector<PoolCell>, 3> cells;
  for (int axis = 0; axis < 3; ++axis) {
    for (std::int64_t i = 0; i < sweeps[axis].output; ++i)
      cells[axis].push_back(pool_cell(pooling, pooling.window.axes[axis], sweeps[axis], i));
  }
  const Array y = op.output();
  const std::int64_t channels = x.shape()[0];
  op.spread(channels, 4 * x.size() / channels, [&](std::int64_t begin, std::int64_t end) {
    float* to = &y[begin * (y.size() / channels)];
    for (std::int64_t c = begin; c < end; ++c) {
      const float* plane = &x[c * (x.size() / channels)];
      for (const PoolCell& depth : cells[2]) {
        for (const PoolCell& row : cells[1]) {
          for (const PoolCell& column : cells[0])
            *to++ = pool(plane, sweeps, column, row, depth, pooling.average);
        }
      }
    }
  });
}

void run_reduction(Op& op) {
  const Array& x = op.in[0];
  const Shape& shape = x.shape();
  const int code = op.p.integer(0);
  const auto reduced = *reduced_axes(op.layer, shape);
  const Array y = op.output();
  std::vector<double> held(y.size(), code == kMax       ? -FLT_MAX
                                     : code == kMin     ? FLT_MAX
                                     : code == kProduct ? 1
                                                        : 0);
  const int last = shape.rank() - 1;
  const std::int64_t step = reduced[last] ? 0 : 1;
  for (std::int64_t row = 0; row < x.size() / shape.w(); ++row) {
    std::int64_t to = 0, stride = reduced[last] ? 1 : shape.w(), rest = row;
    for (int axis = last - 1; axis >= 0; rest /= shape[axis--]) {
      if (reduced[axis]) continue;
      to += rest % shape[axis] * stride;
      stride *= shape[axis];
    }
    for (std::int64_t i = 0; i < shape.w(); ++i, to += step)
      held[to] = reduce(code, held[to], x[row * shape.w() + i]);
  }
  const double terms = static_cast<double>(x.size()) / static_cast<double>(y.size());
  for (std::int64_t i = 0; i < y.size(); ++i) {
    const double value = code == kMean     ? held[i] / terms
                         : code == kL2     ? std::sqrt(held[i])
                         : code >= kLogSum ? std::log(held[i])
                                           : held[i];
    y[i] = static_cast<float>(value * op.p.real(2, 1));
  }
}

}  // namespace nnfold
