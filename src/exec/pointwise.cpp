// The layers that apply one function to each element.
#include <cmath>

#include "exec/op.h"

namespace nnfold {
namespace {

template <class Function>
void map_values(std::span<float> values, Function function) {
  for (float& x : values) x = function(x);
}

float softplus(float x) { return std::max(x, 0.0F) + std::log1p(std::exp(-std::fabs(x))); }
float unit_ramp(float x) { return std::min(std::max(x, 0.0F), 1.0F); }

void apply_pointwise(const Layer& layer, std::span<float> v) {
  if (const auto activation = standalone_activation(layer)) return activate(*activation, v);
  const Params& p = layer.params;
  switch (layer.type) {
    case Type::AbsVal: return map_values(v, [](float x) { return std::fabs(x); });
    case Type::BNLL:
    case Type::Softplus: return map_values(v, softplus);
    case Type::CELU:
      return map_values(v, [a = p.real(0, 1)](float x) { return x < 0 ? a * std::expm1(x / a) : x; });
    case Type::Dropout: return map_values(v, [scale = p.real(0, 1)](float x) { return x * scale; });
    case Type::ELU:
      return map_values(v, [a = p.real(0, 0.1F)](float x) { return x < 0 ? a * std::expm1(x) : x; });
    case Type::Erf: return map_values(v, [](float x) { return std::erf(x); });
    case Type::Exp:
      return map_values(v, [base = p.real(0, -1), scale = p.real(1, 1), shift = p.real(2)](float x) {
        return base == -1 ? std::exp(shift + x * scale) : std::pow(base, shift + x * scale);
      });
    case Type::GELU:
      if (!p.flag(0)) return map_values(v, [](float x) { return 0.5F * x * std::erfc(-0.70710678F * x); });
      return map_values(
          v, [](float x) { return 0.5F * x * (1 + std::tanh(0.79788452F * (x + 0.044715F * x * x * x))); });
    case Type::HardSigmoid:
      return map_values(v, [alpha = p.real(0, 0.2F), beta = p.real(1, 0.5F)](float x) {
        return unit_ramp(alpha * x + beta);
      });
    case Type::Log:
      return map_values(v, [base = p.real(0, -1), scale = p.real(1, 1), shift = p.real(2)](float x) {
        return std::log(shift + x * scale) / (base == -1 ? 1 : std::log(base));
      });
    case Type::Power:
      return map_values(v, [power = p.real(0, 1), scale = p.real(1, 1), shift = p.real(2)](float x) {
        return std::pow(shift + x * scale, power);
      });
    case Type::SELU:
      return map_values(v, [alpha = p.real(0, 1.67326324F), lambda = p.real(1, 1.050700987F)](float x) {
        return lambda * (x < 0 ? alpha * std::expm1(x) : x);
      });
    case Type::Shrink:
      return map_values(v, [bias = p.real(0), limit = p.real(1, 0.5F)](float x) {
        return x < -limit ? x + bias : x > limit ? x - bias : 0;
      });
    case Type::Swish: return map_values(v, [](float x) { return x * logistic(x); });
    case Type::TanH: return map_values(v, [](float x) { return std::tanh(x); });
    case Type::Threshold:
      return map_values(v, [limit = p.real(0)](float x) { return x > limit ? 1.0F : 0.0F; });
    default: return;  // DeepCopy
  }
}

using Unary = float (*)(float);

// By ncnn's operation code.
constexpr Unary kUnaryFunctions[] = {
    [](float x) { return std::fabs(x); },
    [](float x) { return -x; },
    [](float x) { return std::floor(x); },
    [](float x) { return std::ceil(x); },
    [](float x) { return x * x; },
    [](float x) { return std::sqrt(x); },
    [](float x) { return 1 / std::sqrt(x); },
    [](float x) { return std::exp(x); },
    [](float x) { return std::log(x); },
    [](float x) { return std::sin(x); },
    [](float x) { return std::cos(x); },
    [](float x) { return std::tan(x); },
    [](float x) { return std::asin(x); },
    [](float x) { return std::acos(x); },
    [](float x) { return std::atan(x); },
    [](float x) { return 1 / x; },
    [](float x) { return std::tanh(x); },
    [](float x) { return std::log10(x); },
    [](float x) { return std::nearbyint(x); },
    [](float x) { return std::trunc(x); },
    [](float x) { return x > 0   ? 1.0F
                         : x < 0 ? -1.0F
                                 : 0.0F; },
    [](float x) { return std::expm1(x); },
    [](float x) { return std::sinh(x); },
    [](float x) { return std::asinh(x); },
    [](float x) { return std::cosh(x); },
    [](float x) { return std::acosh(x); },
    [](float x) { return std::atanh(x); },
    [](float x) { return std::log1p(x); },
};

}  // namespace

void activate(const Activation& activation, std::span<float> values) {
  const float first = activation.first;
  const float second = activation.second;
  switch (activation.code) {
    case Activation::None: return;
    case Activation::ReLU: return map_values(values, [](float x) { return x < 0 ? 0 : x; });
    case Activation::LeakyReLU:
      return map_values(values, [=](float x) { return std::max(x, 0.0F) + std::min(x, 0.0F) * first; });
    case Activation::Clip:
      return map_values(values, [=](float x) { return std::min(std::max(x, first), second); });
    case Activation::Sigmoid: return map_values(values, logistic);
    case Activation::Mish: return map_values(values, [](float x) { return x * std::tanh(softplus(x)); });
    case Activation::HardSwish:
      return map_values(values, [=](float x) { return x * unit_ramp(first * x + second); });
  }
}

void round_all_to_half(std::span<float> values, const kernels::Kernels& kernels) {
  constexpr std::size_t kPiece = 4096;
  std::array<kernels::Half, kPiece> halves{};
  const float one = 1;
  for (std::size_t i = 0; i < values.size(); i += kPiece) {
    const std::size_t count = std::min(kPiece, values.size() - i);
    kernels.scale_rows_f32_f16(&values[i], halves.data(), 1, count, &one);
    kernels.widen_f16(halves.data(), &values[i], count);
  }
}

void run_pointwise(Op& op) {
  const Array x = op.in_place();
  op.spread(x.size(), 1, [&](std::int64_t begin, std::int64_t end) {
    apply_pointwise(op.layer, x.values().subspan(begin, end - begin));
  });
}

void run_unary(Op& op) {
  const int code = op.p.integer(0);
  if (code < 0 || code >= std::ssize(kUnaryFunctions))
    throw Unrunnable(op.layer.label() + " has an unknown operation");
  const Array x = op.in_place();
  op.spread(x.size(), 4, [&](std::int64_t begin, std::int64_t end) {
    map_values(x.values().subspan(begin, end - begin), kUnaryFunctions[code]);
  });
}

}  // namespace nnfold
