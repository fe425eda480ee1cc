#include "exec/linear_run.h"

#include <cmath>

#include "exec/op.h"

namespace nnfold {
namespace {

void quantise(std::span<float> values, float scale) {
  for (float& x : values) x = std::fmin(std::fmax(std::round(x * scale), -127.0F), 127.0F);
}

// Planes of one value have a loop of their own, so that it too vectorises.
template <class Combine>
void combine_channels(float* values, std::int64_t plane, Range channels, const std::vector<float>& by_channel,
                      Combine combine) {
  const float* operands = &by_channel[channels.begin];
  if (plane == 1) std::transform(values, values + channels.size, operands, values, combine);
  for (std::int64_t c = 0; plane > 1 && c < channels.size; ++c, values += plane)
    std::transform(values, values + plane, values,
                   [combine, operand = operands[c]](float x) { return combine(x, operand); });
}

// Gemm's C as a matrix of rows and columns that may be 1, for `m` by `n` sums.
std::array<std::int64_t, 2> gemm_bias_extents(const GemmParams& gemm, const Shape& c, std::int64_t m,
                                              std::int64_t n) {
  if (gemm.constant_c) {
    const bool has_rows = gemm.bias_layout >= GemmParams::kPerRow && gemm.bias_layout <= GemmParams::kFull;
    return {has_rows ? m : 1, gemm.bias_layout >= GemmParams::kFull ? n : 1};
  }
  if (c == Shape{n} || c == Shape{1, n}) return {1, n};
  if (c == Shape{m, n}) return {m, n};
  return {c == Shape{m} || c == Shape{m, 1} ? m : 1, 1};
}

}  // namespace

void add_gemm_bias(const Layer& layer, std::span<const Array> inputs, const Array& sums,
                   const kernels::Kernels& kernels) {
  const GemmParams gemm(layer.params);
  Array c(Shape{1}, 0);
  if (gemm.stores_c()) {
    const Tensor& stored = layer.tensors[2 - gemm.dynamic_operands()];
    c = Array(Shape{stored.count});
    stored.read(0, stored.count, c.data(), kernels);
  } else if (!gemm.constant_c && std::ssize(inputs) > gemm.dynamic_operands()) {
    c = inputs[gemm.dynamic_operands()];
  }
  const std::int64_t height = sums.shape()[0], width = sums.shape().w();
  const auto [rows, columns] = gemm_bias_extents(gemm, c.shape(), gemm.transpose_output ? width : height,
                                                 gemm.transpose_output ? height : width);
  std::array<std::int64_t, 2> steps{rows > 1 ? columns : 0, columns > 1 ? 1 : 0};
  if (gemm.transpose_output) std::swap(steps[0], steps[1]);
  for (std::int64_t y = 0; y < height; ++y) {
    float* row = &sums[y * width];
    for (std::int64_t x = 0; x < width; ++x)
      row[x] = gemm.alpha * (row[x] + gemm.beta * c[y * steps[0] + x * steps[1]]);
  }
}

LinearRun::LinearRun(const Layer& layer, std::vector<Array> inputs, const Machine& machine, Weights mode)
    : layer_(layer),
      linear_(*describe_linear(layer)),
      inputs_(std::move(inputs)),
      machine_(machine),
      mode_(mode),
      shape_(output_shapes(layer, inputs_)[0]) {
  if (linear_.dynamic) {
    adopt_dynamic_weights();
  } else {
    weights_ = layer.tensors[0];
    if (linear_.has_bias && linear_.kind != Linear::Kind::Gemm) bias_ = layer.tensors[Linear::kBias].floats();
  }
  if (linear_.int8_term != 0) quantise_input();
  if (mode == Weights::Half && linear_.int8_term == 0) round_all_to_half(bias_, *machine.kernels);
  summation_ = make_summation();
}

void LinearRun::adopt_dynamic_weights() {
  const Shape shape = inputs_[1].shape();
  for (int i = 0; i < linear_.window.dimensions; ++i)
    linear_.window.axes[i].kernel = shape[shape.rank() - 1 - i];
  linear_.outputs = shape_[0];
  linear_.row_length = shape.count() / linear_.outputs;
  if (linear_.kind == Linear::Kind::Deconvolution) {
    // From [group][in][out][taps] to [group][out][in][taps].
    const Array stored(shape);
    const std::int64_t taps = linear_.window.taps(), ins = linear_.inputs_per_group(),
                       outs = linear_.outputs_per_group();
    for (std::int64_t i = 0; i < shape[0] * outs; ++i) {
      const std::int64_t in = i / outs, out = in / ins * outs + i % outs;
      std::copy_n(&inputs_[1][i * taps], taps, &stored[(out * ins + in % ins) * taps]);
    }
    inputs_[1] = stored;
  }
  weights_ = borrow_matrix(inputs_[1].data(), linear_.outputs, linear_.row_length);
  if (linear_.has_bias) bias_.assign(inputs_[2].values().begin(), inputs_[2].values().end());
}

void LinearRun::quantise_input() {
  weight_scales_ = layer_.tensors[linear_.weight_scales()].floats();
  const float input_scale = layer_.tensors[linear_.weight_scales() + 1].floats()[0];
  for (std::int64_t o = 0; o < linear_.outputs; ++o)
    sum_scales_.push_back(weight_scale(o) == 0 ? 0 : 1 / (input_scale * weight_scale(o)));
  if (inputs_[0].is_int8 || mode_ == Weights::Squared) return;
  inputs_[0] = std::move(inputs_[0]).unshared();
  quantise(inputs_[0].values(), input_scale);
}

float LinearRun::weight_scale(std::int64_t output) const {
  return weight_scales_[output / (linear_.outputs / std::ssize(weight_scales_))];
}

std::unique_ptr<WeightedSums> LinearRun::make_summation() const {
  const Array& x = inputs_[0];
  const std::int64_t depth = linear_.row_length, columns = x.size() / depth;
  const bool depth_is_innermost = linear_.input_along == Along::Innermost || shape_.rank() == 1;
  if (!depth_is_innermost && linear_.kind != Linear::Kind::Gemm) {
    const float pad_value = linear_.kind == Linear::Kind::Convolution && mode_ != Weights::Squared
                                ? layer_.params.real(kPadValueId)
                                : 0;
    return window_sums(linear_, inputs_, linear_.int8_term != 0 ? std::trunc(pad_value) : pad_value,
                       machine_);
  }
  return matrix_sums(
      linear_.outputs,
      {x.data(), depth, columns, depth_is_innermost ? 1 : columns, depth_is_innermost ? depth : 1}, machine_);
}

void LinearRun::read_weights(std::int64_t first, std::int64_t count, float* to) const {
  weights_.read_channels(first, count, to, *machine_.kernels);
  const std::span values(to, count * linear_.row_length);
  for (std::int64_t i = 0; linear_.int8_term != 0 && weights_.is_float() && i < count; ++i) {
    quantise(values.subspan(i * linear_.row_length, linear_.row_length), weight_scale(first + i));
  }
  if (mode_ == Weights::Half) round_all_to_half(values, *machine_.kernels);
  if (mode_ == Weights::Squared)
    std::transform(values.begin(), values.end(), to, [](float w) { return w * w; });
}

void LinearRun::sum_all() {
  summation_->compute(
      weights_, [this](std::int64_t first, std::int64_t count, float* to) { read_weights(first, count, to); },
      machine_);
}

Array LinearRun::take_sums() {
  const Array sums = std::move(summation_->sums);
  summation_.reset();
  return (linear_.output_along == Along::Innermost ? transposed(sums) : sums).reshaped(shape_);
}

void LinearRun::finish(const Array& sums, const Activation& activation) const {
  if (linear_.kind == Linear::Kind::Gemm) return add_gemm_bias(layer_, inputs_, sums, *machine_.kernels);
  const AxisView view(shape_, channel_axis());
  parallel_ranges(
      machine_, view.outer * view.extent, (1 << 15) / view.inner + 1,
      [&](std::int64_t begin, std::int64_t end, int) {
        for (std::int64_t at = begin; at < end;) {
          const Range channels{at % view.extent, std::min(end - at, view.extent - at % view.extent)};
          float* values = &sums[at * view.inner];
          if (!sum_scales_.empty())
            combine_channels(values, view.inner, channels, sum_scales_, std::multiplies());
          if (!bias_.empty()) combine_channels(values, view.inner, channels, bias_, std::plus());
          at += channels.size;
        }
        activate(activation, sums.values().subspan(begin * view.inner, (end - begin) * view.inner));
      });
}

void run_linear(Op& op) {
  LinearRun run(op.layer, std::move(op.in), op.machine,
                op.half_weights ? LinearRun::Weights::Half : LinearRun::Weights::AsStored);
  run.sum_all();
  Array& y = op.out.emplace_back(run.take_sums());
  run.finish(y, fused_activation(op.layer));
  const Linear linear = *describe_linear(op.layer);
  y.is_int8 = linear.int8_term > 100 && linear.kind == Linear::Kind::Convolution;
  if (y.is_int8) quantise(y.values(), op.layer.tensors.back().floats()[0]);
}

}  // namespace nnfold
