#include "verify/bounded_run.h"

#include "base/random.h"
#include "exec/linear_run.h"
#include "exec/run_layer.h"

namespace nnfold {
namespace {

// Rounding errors of many terms add up like noise; this many of their standard deviations are allowed.
constexpr float kDeviations = 6;

float finite_or_zero(float x) { return std::isfinite(x) ? x : 0; }

void widen_to(const Array& bound, const Array& value, const Array& moved) {
  for (std::int64_t i = 0; i < bound.size(); ++i)
    bound[i] = std::max(bound[i], std::fabs(finite_or_zero(moved[i] - value[i])));
}

void add_own_error(const Bounded& x, float unit = kLayerError) {
  for (std::int64_t i = 0; i < x.value.size(); ++i)
    x.bound[i] += unit * std::fabs(finite_or_zero(x.value[i])) + static_cast<float>(kZeroedBelow);
}

// Whether the ends of the inputs' intervals give the ends of each output's.
bool is_monotonic(const Layer& layer) {
  constexpr std::array kTypes{Type::BinaryOp,     Type::Eltwise, Type::BatchNorm, Type::Scale,
                              Type::Bias,         Type::PReLU,   Type::Pooling,   Type::Pooling1D,
                              Type::Pooling3D,    Type::Permute, Type::Concat,    Type::Slice,
                              Type::Crop,         Type::Padding, Type::Tile,      Type::ShuffleChannel,
                              Type::PixelShuffle, Type::Reorg,   Type::MemoryData};
  const bool averages =
      (layer.type == Type::Interp && layer.params.integer(0) <= 2) ||
      (layer.type == Type::Reduction && (layer.params.integer(0) == 0 || layer.params.integer(0) == 3));
  return averages || only_reshapes(layer.type) || type_info(layer.type).pointwise ||
         std::find(kTypes.begin(), kTypes.end(), layer.type) != kTypes.end();
}

// Each bit of `corner` picks an end of the interval of one input. Without one, every element picks its own.
std::vector<Array> perturbed(std::span<const Bounded> inputs, std::optional<unsigned> corner,
                             std::uint64_t seed) {
  std::vector<Array> arrays;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Array& moved = arrays.emplace_back(inputs[k].value.clone());
    for (std::uint32_t i = 0; i < moved.size(); ++i) {
      const bool up = corner ? (*corner >> k % 3 & 1U) == 0 : random_unit(mix_seed(seed, k), i) >= 0;
      moved[i] += up ? inputs[k].bound[i] : -inputs[k].bound[i];
    }
  }
  return arrays;
}

std::vector<Bounded> run_by_perturbation(const Layer& layer, std::span<const Bounded> inputs,
                                         const Machine& machine) {
  std::vector<Array> exact;
  for (const Bounded& input : inputs) exact.push_back(input.value);
  std::vector<Bounded> outputs;
  for (Array& value : run_layer(layer, exact, machine)) outputs.push_back({value, Array(value.shape(), 0)});
  const auto trial = [&](std::optional<unsigned> corner, std::uint64_t seed) {
    const std::vector<Array> moved = run_layer(layer, perturbed(inputs, corner, seed), machine);
    for (std::size_t i = 0; i < outputs.size(); ++i) widen_to(outputs[i].bound, outputs[i].value, moved[i]);
  };
  const std::size_t independent = layer.type == Type::Concat ? 1 : std::min<std::size_t>(inputs.size(), 3);
  for (unsigned corner = 0; independent > 0 && corner < 1U << independent; ++corner)
    trial(independent == 1 ? 7 * corner : corner, 0);

  const bool mixes = !is_monotonic(layer);
  for (std::uint64_t seed = 0; mixes && seed < 2; ++seed) trial(std::nullopt, seed);
  const bool has_half = std::any_of(layer.tensors.begin(), layer.tensors.end(),
                                    [](const Tensor& t) { return t.storage == Storage::Fp16; });
  const float unit = has_half ? kFp16Unit : kLayerError;
  for (const Bounded& output : outputs) {
    // Where outputs mix inputs, one element may escape the trials, but not all.
    if (mixes)
      std::fill_n(output.bound.data(), output.bound.size(),
                  2 * output.bound.peak() + 4 * unit * output.value.peak());
    add_own_error(output, unit);
  }
  // A BatchNorm's shift is a difference, and may be far smaller than its terms.
  if (layer.type == Type::BatchNorm) {
    const std::vector<float> bias = layer.tensors[3].floats();
    const Array& bound = outputs[0].bound;
    for (std::int64_t i = 0, plane = bound.size() / bound.shape()[0]; i < bound.size(); ++i)
      bound[i] += kLayerError * std::fabs(finite_or_zero(bias[i / plane]));
  }
  return outputs;
}

// The bound of each sum is the 2-norm of its terms' errors, which a run with squared weights gives.
Bounded run_linear_bounded(const Layer& layer, const Linear& linear, std::span<const Bounded> inputs,
                           Storage storage, const Machine& machine) {
  std::vector<Array> arrays;
  for (const Bounded& input : inputs) arrays.push_back(input.value);
  LinearRun run(layer, arrays, machine);
  const Array& x = run.inputs()[0];
  const float depth = std::sqrt(static_cast<float>(linear.row_length));
  const bool half = storage == Storage::Fp16;
  const float unit = kLayerError + kDeviations * (depth * static_cast<float>(kFp32Unit) / 2 +
                                                  (half ? static_cast<float>(kFp16Unit) / 2 : 0));
  const float padding = linear.kind == Linear::Kind::Convolution && linear.pads()
                            ? std::fabs(layer.params.real(kPadValueId))
                            : 0;
  arrays[0] = Array(x.shape());
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const float error = inputs[0].bound[i] + unit * (std::fabs(finite_or_zero(x[i])) + padding);
    arrays[0][i] = error * error;
  }
  if (linear.kind == Linear::Kind::Deformable && arrays.size() > 2)
    arrays[2] = Array(arrays[2].shape(), std::pow(arrays[2].peak(), 2.0F));
  LinearRun squared(layer, arrays, machine, LinearRun::Weights::Squared);
  run.sum_all();
  squared.sum_all();

  // Weights that are subnormal in fp16, or whose squares are in fp32, have absolute errors.
  const float underflow =
      (x.peak() + padding) * (half ? 0x1p-12F + kDeviations * depth * 0x1p-25F : depth * 1e-18F);
  const Bounded result{run.take_sums(), squared.take_sums()};
  const Array moved(result.value.shape());
  for (std::int64_t i = 0; i < moved.size(); ++i) {
    moved[i] = result.value[i] + std::sqrt(result.bound[i]) + underflow + unit * std::fabs(result.value[i]);
    result.bound[i] = 0;
  }
  run.finish(result.value, {});
  run.finish(moved, {});
  widen_to(result.bound, result.value, moved);
  const bool half_bias = linear.has_bias && layer.tensors[Linear::kBias].storage == Storage::Fp16;
  add_own_error(result, half_bias ? kFp16Unit : kLayerError);
  const Activation activation = fused_activation(layer);
  return activation.code == Activation::None
             ? result
             : run_by_perturbation(activation_layer(activation), {&result, 1}, machine)[0];
}

}  // namespace

Bounded Bounded::fresh(const Array& value) {
  Bounded result{value, Array(value.shape(), 0)};
  add_own_error(result);
  return result;
}

void run_bounded(std::span<const Step> steps, std::vector<Bounded>& values, Storage storage,
                 const Machine& machine) {
  for (const Step& step : steps) {
    std::vector<Bounded> inputs;
    inputs.reserve(step.in.size());
    for (const ValueId value : step.in) inputs.push_back(values[value]);
    const auto linear = describe_linear(*step.layer);
    if (linear && !linear->dynamic && linear->int8_term <= 100 && can_run(*step.layer)) {
      values[step.out[0]] = run_linear_bounded(*step.layer, *linear, inputs, storage, machine);
      continue;
    }
    std::vector<Bounded> outputs = run_by_perturbation(*step.layer, inputs, machine);
    for (std::size_t i = 0; i < outputs.size(); ++i) values[step.out[i]] = std::move(outputs[i]);
  }
}

Finding compare_bounded(const Bounded& expected, const Bounded& actual, int channel_axis,
                        std::int64_t& finite) {
  if (expected.value.shape() != actual.value.shape())
    return Finding::shapes_differ(expected.value.shape(), actual.value.shape());
  finite += std::count_if(expected.value.values().begin(), expected.value.values().end(),
                          [](float x) { return std::isfinite(x); });
  Finding finding{.method = Finding::Method::Executed};
  finding.add(worst_deviation("value", expected.value, actual.value, channel_axis,
                              [&](std::int64_t i) { return expected.bound[i] + actual.bound[i]; }));
  return finding;
}

}  // namespace nnfold
