#include "passes/linear_edit.h"

#include <cmath>
#include <numeric>

#include "format/tensor_encoder.h"

namespace nnfold {
namespace {

Gains gains_of(const Tensor& weights) { return weights.gains ? *weights.gains : Gains{}; }

void set_gains(Tensor& weights, Gains gains) {
  weights.gains = std::make_shared<const Gains>(std::move(gains));
  if (weights.written == Storage::Table) weights.written = Storage::Fp32;
}

std::vector<double>& output_gains(const Tensor& weights, Gains& gains) {
  return weights.transposed ? gains.columns : gains.rows;
}
std::vector<double>& input_gains(const Tensor& weights, Gains& gains) {
  return weights.transposed ? gains.rows : gains.columns;
}

std::vector<double> each_repeated(const std::vector<double>& values, std::int64_t times) {
  if (times == 1) return values;
  std::vector<double> repeated;
  for (const double value : values) repeated.insert(repeated.end(), times, value);
  return repeated;
}

// An output is its sum divided by its weight scale, so dividing that by a gain leaves the int8 weights alone.
std::optional<std::vector<double>> divided_scales(const Layer& layer, const Linear& linear,
                                                  const Affine& affine) {
  const std::vector<double> stored = layer.tensors[linear.weight_scales()].values();
  std::vector<double> scales =
      each_repeated(stored, (linear.grouped_type ? linear.groups : linear.outputs) / std::ssize(stored));
  const std::int64_t sharing = linear.outputs / std::ssize(scales);
  for (std::int64_t o = 0; o < linear.outputs; ++o) {
    if (affine.gain_at(o) != affine.gain_at(o / sharing * sharing) || affine.gain_at(o) == 0)
      return std::nullopt;
    if (o % sharing != 0) continue;
    double& scale = scales[o / sharing];
    scale /= affine.gain_at(o);
    if (scale != 0 && !(std::fabs(scale) >= 0x1p-100 && std::fabs(scale) <= 0x1p100)) return std::nullopt;
  }
  return scales;
}

Reason unless_int8_foldable(const Layer& layer, const Linear& linear, const Affine& affine) {
  if (linear.kind == Linear::Kind::Gemm || std::ssize(layer.tensors) <= linear.weight_scales())
    return reason::kInt8Scales;
  if (linear.int8_term > 100) return reason::kInt8Output;
  if (!affine.has_gain()) return nullptr;
  if (layer.tensors[0].is_float()) return reason::kInt8AtLoad;
  return divided_scales(layer, linear, affine) ? nullptr : reason::kInt8Scales;
}

bool stays_finite(const Tensor& weights, const Affine& affine) {
  if (!weights.gains) return true;
  const std::vector<double>& held = weights.transposed ? weights.gains->columns : weights.gains->rows;
  for (std::int64_t o = 0; o < std::ssize(held); ++o) {
    if (std::fabs(held[o] * affine.gain_at(o)) > 0x1p64) return false;
  }
  return true;
}

// Eight partial sums vectorise, and their order is the same on every platform.
double dot(const float* weights, const double* shifts, std::int64_t count) {
  std::array<double, 8> parts{};
  std::int64_t i = 0;
  for (; i + std::ssize(parts) <= count; i += std::ssize(parts)) {
    for (std::size_t k = 0; k < parts.size(); ++k) parts[k] += weights[i + k] * shifts[i + k];
  }
  return std::inner_product(weights + i, weights + count, shifts + i,
                            std::accumulate(parts.begin(), parts.end(), 0.0));
}

// Sums weights * shifts for outputs [begin, end). The order of the additions does not depend on the range.
void sum_shifted_weights(const Tensor& weights, const std::vector<double>& shifts, std::int64_t begin,
                         std::int64_t end, const Machine& machine, std::vector<double>& sums) {
  const std::int64_t length = weights.row_length;
  TensorEncoder encoder(*machine.kernels);
  Scratch scratch;
  auto* values = scratch.get<float>((end - begin) * (weights.transposed ? 1 : length));
  if (weights.transposed) {
    for (std::int64_t input = 0; input < weights.rows(); ++input) {
      encoder.as_stored(weights, input * length + begin, end - begin, values);
      for (std::int64_t o = begin; o < end; ++o) sums[o] += values[o - begin] * shifts[input];
    }
    return;
  }
  encoder.as_stored(weights, begin * length, (end - begin) * length, values);
  for (std::int64_t o = begin; o < end; ++o)
    sums[o] = dot(values + (o - begin) * length, &shifts[o / weights.gains->rows_per_group * length], length);
}

}  // namespace

bool has_channel_bias(const Layer& layer, const Linear& linear) {
  return linear.kind != Linear::Kind::Gemm ||
         (channel_bias(layer, linear) && std::isnormal(static_cast<float>(linear.sum_factor)));
}

Reason unless_output_foldable(const Graph& graph, const Layer& layer, const Linear& linear,
                              const Affine& affine) {
  if (linear.dynamic) return reason::kDynamicWeights;
  if (!affine.runs_along(linear.output_along, linear.outputs)) {
    return graph.shapes(layer.tops[0]).size() > 1 ? reason::kNeedsShape : reason::kOtherAxis;
  }
  if (linear.int8_term != 0) return unless_int8_foldable(layer, linear, affine);
  if (!layer.tensors[0].is_float()) return reason::kInt8Scales;
  if (!has_channel_bias(layer, linear)) return reason::kGemmBias;
  return stays_finite(layer.tensors[0], affine) ? nullptr : reason::kNotFinite;
}

void fold_into_outputs(Layer& layer, const Affine& affine) {
  const Linear linear = *describe_linear(layer);
  if (affine.has_gain() && linear.int8_term != 0) {
    layer.tensors[linear.weight_scales()] = Tensor::of(*divided_scales(layer, linear, affine));
    if (linear.grouped_type && linear.int8_term == 2)
      layer.params.set_integer(kInt8TermId, 1);  // A scale per group.
  } else if (affine.has_gain()) {
    Tensor& weights = layer.tensors[0];
    Gains gains = gains_of(weights);
    std::vector<double>& held = output_gains(weights, gains);
    held.resize(linear.outputs, 1);
    for (std::int64_t o = 0; o < linear.outputs; ++o) held[o] *= affine.gain_at(o);
    if (weights.transposed) gains.rows_per_group = weights.rows();
    set_gains(weights, std::move(gains));
  }
  if (!linear.has_bias && !affine.has_shift()) return;
  std::vector<double> bias = *channel_bias(layer, linear);
  for (std::int64_t o = 0; o < linear.outputs; ++o)
    bias[o] = affine.gain_at(o) * bias[o] + affine.shift_at(o);
  set_channel_bias(layer, linear, std::move(bias));
}

// W(x + m) with x = g * u + s is (W * g)(u + (m + s) / g).
void fold_into_inputs(Layer& layer, const Affine& affine, std::int64_t run) {
  const Linear linear = *describe_linear(layer);
  Tensor& weights = layer.tensors[0];
  Gains gains = gains_of(weights);
  std::vector<double>& held = input_gains(weights, gains);
  const std::int64_t held_run = held.empty() && !weights.transposed ? run : gains.column_run;
  gains.column_run = std::gcd(held_run, run);
  gains.rows_per_group = weights.rows() / linear.groups;
  const std::int64_t count = linear.groups * linear.row_length / gains.column_run;
  held = each_repeated(held, held_run / gains.column_run);
  held.resize(count, 1);
  gains.input_shifts = each_repeated(gains.input_shifts, held_run / gains.column_run);
  if (affine.has_shift()) gains.input_shifts.resize(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t entry = i * gains.column_run / run;
    held[i] *= affine.gain_at(entry);
    if (!gains.input_shifts.empty())
      gains.input_shifts[i] = (gains.input_shifts[i] + affine.shift_at(entry)) / affine.gain_at(entry);
  }
  set_gains(weights, std::move(gains));
  if (affine.has_shift()) set_channel_bias(layer, linear, *channel_bias(layer, linear));
}

bool has_input_shifts(const Layer& layer) {
  return !layer.tensors.empty() && layer.tensors[0].gains && !layer.tensors[0].gains->input_shifts.empty();
}

void settle_input_shifts(Layer& layer, const Machine& machine) {
  if (!has_input_shifts(layer)) return;
  const Linear linear = *describe_linear(layer);
  Tensor& weights = layer.tensors[0];
  std::vector<double> sums(linear.outputs);
  const std::vector<double> shifts =
      each_repeated(weights.gains->input_shifts, weights.transposed ? 1 : weights.gains->column_run);
  parallel_ranges(machine, linear.outputs, weights.channels_per_block(),
                  [&](std::int64_t begin, std::int64_t end, int) {
                    sum_shifted_weights(weights, shifts, begin, end, machine, sums);
                  });
  std::vector<double> bias = *channel_bias(layer, linear);
  for (std::int64_t o = 0; o < linear.outputs; ++o) bias[o] += linear.sum_factor * sums[o];
  Gains gains = *weights.gains;
  gains.input_shifts.clear();
  set_gains(weights, std::move(gains));
  set_channel_bias(layer, linear, std::move(bias));
}

}  // namespace nnfold
