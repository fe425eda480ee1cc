#include "model/activation.h"

#include <array>
#include <cfloat>

#include "model/linear.h"

namespace nnfold {

const char* Activation::name() const {
  constexpr std::array kNames{"none", "ReLU", "leaky ReLU", "Clip", "Sigmoid", "Mish", "HardSwish"};
  return kNames[code];
}

Activation fused_activation(const Layer& layer) {
  const int code = layer.params.integer(kActivationId);
  if (code <= 0 || code > Activation::HardSwish || !holds_activation(layer.type)) return {};
  Activation activation{static_cast<Activation::Code>(code)};
  const auto bits = layer.params.integers(kActivationParamsId);
  const auto count = std::min<std::size_t>(activation.param_count(), bits.size());
  if (count > 0) activation.first = std::bit_cast<float>(bits[0]);
  if (count > 1) activation.second = std::bit_cast<float>(bits[1]);
  return activation;
}

void set_fused_activation(Layer& layer, const Activation& activation) {
  layer.params.erase(kActivationId);
  layer.params.erase(kActivationParamsId);
  if (activation.code != Activation::None) layer.params.set_integer(kActivationId, activation.code);
  if (activation.param_count() > 0) {
    const std::array values{activation.first, activation.second};
    layer.params.set_reals(kActivationParamsId, std::span(values).first(activation.param_count()));
  }
}

std::optional<Activation> standalone_activation(const Layer& layer) {
  const Params& p = layer.params;
  switch (layer.type) {
    case Type::ReLU:
      return p.real(0) == 0 ? Activation{Activation::ReLU} : Activation{Activation::LeakyReLU, p.real(0)};
    case Type::Clip: return Activation{Activation::Clip, p.real(0, -FLT_MAX), p.real(1, FLT_MAX)};
    case Type::Sigmoid: return Activation{Activation::Sigmoid};
    case Type::Mish: return Activation{Activation::Mish};
    case Type::HardSwish: return Activation{Activation::HardSwish, p.real(0, 0.2F), p.real(1, 0.5F)};
    default: return std::nullopt;
  }
}

Layer activation_layer(const Activation& activation) {
  constexpr std::array kTypeOfCode{Type::Noop,    Type::ReLU, Type::ReLU,     Type::Clip,
                                   Type::Sigmoid, Type::Mish, Type::HardSwish};
  Layer layer{.type = kTypeOfCode[activation.code], .bottoms = {kNone}, .tops = {kNone}};
  if (activation.param_count() > 0) layer.params.set_real(0, activation.first);
  if (activation.param_count() > 1) layer.params.set_real(1, activation.second);
  return layer;
}

}  // namespace nnfold
