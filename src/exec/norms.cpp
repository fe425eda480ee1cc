// The layers that divide by a statistic of their input.
#include <cmath>
#include <numeric>

#include "exec/op.h"

namespace nnfold {
namespace {

void standardise(std::span<float> values, bool subtract_mean, float epsilon) {
  const auto count = static_cast<double>(values.size());
  const double mean = subtract_mean ? std::accumulate(values.begin(), values.end(), 0.0) / count : 0;
  double squares = 0;
  for (const float x : values) squares += (x - mean) * (x - mean);
  const double scale = 1 / std::sqrt(squares / count + epsilon);
  for (float& x : values) x = static_cast<float>((x - mean) * scale);
}

// Standardises runs of `length` values. Value i then takes gamma and beta number i / `span`, cyclically.
void normalise_runs(Op& op, std::int64_t length, std::int64_t span, float epsilon) {
  const Array gamma = op.layer.tensors.empty() ? Array() : op.tensor(0);
  const Array beta = op.layer.tensors.size() < 2 ? Array(Shape{gamma.size() + 1}, 0) : op.tensor(1);
  const Array x = op.in_place();
  op.spread(x.size() / length, 4 * length, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t run = begin; run < end; ++run) {
      standardise(x.values().subspan(run * length, length), op.layer.type != Type::RMSNorm, epsilon);
      if (gamma.empty()) continue;
      std::int64_t k = run * length / span % gamma.size();
      for (std::int64_t at = run * length; at < (run + 1) * length; at += span, ++k) {
        for (std::int64_t i = at; i < at + span; ++i) x[i] = x[i] * gamma[k] + beta[k];
      }
    }
  });
}

double inverse_norm(double squares, int mode, double epsilon) {
  return 1 / (mode == 0   ? std::sqrt(squares + epsilon)
              : mode == 1 ? std::max(std::sqrt(squares), epsilon)
                          : std::sqrt(std::max(squares, epsilon)));
}

}  // namespace

void run_layer_norm(Op& op) {
  const Shape& shape = op.shapes[0];
  const std::int64_t size = op.p.integer(0);
  const bool is_axis = size == shape.w() || size == shape.w() * shape.h();
  normalise_runs(op,
                 shape.rank() <= 2 ? shape.w()
                 : is_axis         ? size
                                   : shape.count(1, shape.rank()),
                 1, op.p.real(1, 0.001F));
}

void run_group_norm(Op& op) {
  const Shape& shape = op.shapes[0];
  if (op.layer.type == Type::InstanceNorm) {
    const std::int64_t plane = shape.count() / shape.c();
    return normalise_runs(op, plane, plane, op.p.real(1, 0.001F));
  }
  normalise_runs(op, shape.count() / op.p.integer(0, 1), shape.count() / shape[0], op.p.real(2, 0.001F));
}

void run_normalize(Op& op) {
  const bool across_space = op.p.flag(0);
  const bool across_channels = op.p.flag(4, true);
  const Array scale = op.tensor(0);
  const Array x = op.in_place();
  if (!across_space && !across_channels) return;
  const std::int64_t channels = x.shape().c();
  const std::int64_t plane = x.size() / channels;
  const auto group = [&](std::int64_t i) {
    return !across_space ? i % plane : across_channels ? 0 : i / plane;
  };
  std::vector<double> sums(across_space ? channels : plane);
  for (std::int64_t i = 0; i < x.size(); ++i) sums[group(i)] += static_cast<double>(x[i]) * x[i];
  for (double& sum : sums) sum = inverse_norm(sum, op.p.integer(9), op.p.real(2, 0.0001F));
  for (std::int64_t i = 0; i < x.size(); ++i)
    x[i] = static_cast<float>(x[i] * sums[group(i)] * scale[op.p.flag(1) ? 0 : i / plane]);
}

void run_lrn(Op& op) {
  const Array& x = op.in[0];
  const Array y = op.output();
  const bool across_channels = op.p.integer(0) == 0;
  const std::int64_t size = op.p.integer(1, 5), w = x.shape().w(), h = x.shape().h(),
                     channels = x.size() / (w * h);
  const float alpha = op.p.real(2, 1) / static_cast<float>(across_channels ? size : size * size);
  const float beta = op.p.real(3, 0.75F), bias = op.p.real(4, 1);
  const auto around = [&](std::int64_t at, std::int64_t extent, bool spreads) {
    const std::int64_t after = across_channels ? size / 2 : size - size / 2 - 1;
    return spreads ? std::pair(std::max<std::int64_t>(at - size / 2, 0), std::min(at + after + 1, extent))
                   : std::pair(at, at + 1);
  };
  op.spread(x.size(), 32, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const auto [c0, c1] = around(i / (w * h), channels, across_channels);
      const auto [y0, y1] = around(i / w % h, h, !across_channels);
      const auto [x0, x1] = around(i % w, w, !across_channels);
      float squares = 0;
      for (std::int64_t c = c0; c < c1; ++c) {
        for (std::int64_t row = c * h + y0; row < c * h + y1; ++row) {
          squares = std::inner_product(&x[row * w + x0], &x[row * w] + x1, &x[row * w + x0], squares);
        }
      }
      y[i] = x[i] * std::pow(bias + alpha * squares, -beta);
    }
  });
}

void softmax(float* values, std::int64_t count, std::int64_t stride) {
  float peak = values[0];
  for (std::int64_t i = 0; i < count; ++i) peak = std::max(peak, values[i * stride]);
  double sum = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    values[i * stride] = std::exp(values[i * stride] - peak);
    sum += values[i * stride];
  }
  const auto scale = static_cast<float>(1 / sum);
  for (std::int64_t i = 0; i < count; ++i) values[i * stride] *= scale;
}

void run_softmax(Op& op) {
  const Array x = op.in_place();
  const AxisView view(x.shape(), x.shape().rank() == 1 ? 0 : x.shape().axis(op.p.integer(0)));
  op.spread(view.outer * view.inner, 8 * view.extent, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      softmax(&x[i / view.inner * view.extent * view.inner + i % view.inner], view.extent, view.inner);
    }
  });
}

}  // namespace nnfold
