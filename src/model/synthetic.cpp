#include "model/synthetic.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "model/activation.h"
#include "model/binary_op.h"
#include "model/linear.h"
#include "model/tensor_layout.h"

namespace nnfold {
namespace {

class RandomValues : public ByteSource {
 public:
  RandomValues(std::uint64_t seed, double middle, double radius, bool as_int8)
      : seed_(seed),
        middle_(static_cast<float>(middle)),
        radius_(static_cast<float>(radius)),
        as_int8_(as_int8) {}

  void read(std::int64_t offset, std::int64_t size, void* to) const override {
    if (as_int8_) return fill(offset, size, static_cast<std::int8_t*>(to));
    fill(offset / 4, size / 4, static_cast<float*>(to));
  }

 private:
  template <class T>
  void fill(std::int64_t first, std::int64_t count, T* to) const {
    const std::uint64_t seed = seed_;
    const float middle = middle_, radius = radius_;
    for (std::uint32_t i = 0, end = count; i < end; ++i)
      to[i] = static_cast<T>(middle + radius * random_unit(seed, static_cast<std::uint32_t>(first) + i));
  }

  std::uint64_t seed_;
  float middle_, radius_;
  bool as_int8_;
};

// Weights pass on this much of their input's power and biases add the rest, so a wrong estimate of the power
// fades from layer to layer instead of compounding.
constexpr double kPassedPower = 0.8;
constexpr double kBiasRadius = 0.5;
constexpr double kInt8Deviation = 73;  // Of the integers from -127 to 127.

double activated_power(const Activation& activation, double power) {
  if (activation.code == Activation::None) return power;
  return activation.code == Activation::Sigmoid ? 0.3
                                                : power * (activation.code <= Activation::Clip ? 0.5 : 0.4);
}

double binary_power(const Layer& layer, const std::vector<double>& powers) {
  const BinaryOp binary(layer.params);
  double a = powers[layer.bottoms[0]];
  double b =
      binary.with_scalar ? static_cast<double>(binary.scalar) * binary.scalar : powers[layer.bottoms.back()];
  if (binary.swapped) std::swap(a, b);
  return binary.code <= BinaryOp::Sub   ? a + b
         : binary.code == BinaryOp::Mul ? a * b
         : binary.code == BinaryOp::Div ? a / b
                                        : std::max(a, b);
}

// A rough mean square of the layer's output.
double output_power(const Model& model, const Layer& layer, const std::vector<double>& powers) {
  if (layer.bottoms.empty()) return 1;
  double sum = 0, product = 1;
  for (const BlobId bottom : layer.bottoms) {
    sum += powers[bottom];
    product *= powers[bottom];
  }
  const double first = powers[layer.bottoms[0]];
  // A residual sum is mostly positive already, so its ReLU takes little away.
  const LayerId before = model.blobs[layer.bottoms[0]].producer;
  const bool follows_sum = before != kNone && (model.layers[before].type == Type::BinaryOp ||
                                               model.layers[before].type == Type::Eltwise);
  if (layer.type == Type::ReLU && follows_sum) return first;
  if (const auto activation = standalone_activation(layer)) return activated_power(*activation, first);
  switch (layer.type) {
    case Type::PReLU:
    case Type::Swish:
    case Type::GELU: return first / 2;
    case Type::TanH:
    case Type::HardSigmoid:
    case Type::Softmax: return 0.4;
    case Type::BinaryOp: return binary_power(layer, powers);
    case Type::Eltwise: return layer.params.integer(Eltwise::kCodeId) == Eltwise::Product ? product : sum;
    case Type::Concat: return sum / static_cast<double>(layer.bottoms.size());
    case Type::Pooling: return layer.params.integer(0) == 0 ? 2 * first : first;
    case Type::Scale: return layer.tensors.empty() ? product : 1;
    case Type::MatMul: return powers[layer.bottoms[1]];
    case Type::Bias:
    case Type::Padding: return first;
    default: return layer.tensors.empty() ? first : activated_power(fused_activation(layer), 1);
  }
}

// The standard deviation of weights that pass on kPassedPower.
double weight_deviation(const Layer& layer, const Tensor& weights, double input_power) {
  if (layer.type == Type::Embed) return 1;
  auto terms = static_cast<double>(weights.channel_length());
  if (const auto linear = describe_linear(layer); linear && linear->kind == Linear::Kind::Deconvolution) {
    for (const WindowAxis& axis : linear->window.axes)
      terms /= static_cast<double>(std::min(axis.stride, axis.kernel));
  }
  return std::sqrt(kPassedPower / (terms * input_power));
}

std::shared_ptr<ByteSource> random_source(const Layer& layer, const Tensor& tensor, Role role,
                                          double input_power, std::uint64_t seed) {
  const auto around = [&](double middle, double radius) {
    return std::make_shared<RandomValues>(seed, middle, radius, role == Role::Int8Weights);
  };
  const auto near = [&](double value) { return around(value, 0.25 * value); };
  const bool rescales = layer.type == Type::BatchNorm || layer.type == Type::Scale;
  switch (role) {
    case Role::Weights: return around(0, std::sqrt(3.0) * weight_deviation(layer, tensor, input_power));
    case Role::Int8Weights: return around(0, 127.5);
    case Role::WeightScales:
      return near(kInt8Deviation / weight_deviation(layer, layer.tensors[0], input_power));
    case Role::BlobScale: return around(24, 0);
    case Role::Bias: return around(0, kBiasRadius);
    case Role::Gain: return near(rescales ? std::sqrt(kPassedPower / input_power) : 1);
    default: return near(1);  // Positive, so that a constant may divide.
  }
}

}  // namespace

void attach_synthetic_weights(Model& model, std::uint64_t seed) {
  std::vector<double> powers(model.blobs.size(), 1);
  std::uint64_t tensors = 0;
  for (Layer& layer : model.layers) {
    const double input_power = layer.bottoms.empty() ? 1 : powers[layer.bottoms[0]];
    const std::vector<TensorSpec> specs = tensor_layout(layer);
    for (std::size_t i = 0; i < specs.size(); ++i) {
      Tensor& tensor = layer.tensors[i];
      tensor.source = random_source(layer, tensor, specs[i].role, input_power, mix_seed(seed, tensors++));
      if (specs[i].role != Role::Int8Weights) continue;
      tensor.storage = tensor.written = Storage::Int8;
      tensor.tag = kInt8Tag;
    }
    const double power = output_power(model, layer, powers);
    for (const BlobId top : layer.tops)
      powers[top] = std::isnan(power) ? 1 : std::clamp(power, 0x1p-12, 0x1p16);
  }
  model.has_weights = true;
}

}  // namespace nnfold
