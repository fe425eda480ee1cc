#pragma once

#include <limits>

#include "model/activation.h"
#include "model/linear.h"
#include "passes/rule.h"

namespace nnfold {

// ReLU and Clip, as the interval that they confine values to.
struct Clamp {
  float low, high;

  static std::optional<Clamp> of(const std::optional<Activation>& activation) {
    if (activation && activation->code == Activation::ReLU)
      return Clamp{0, std::numeric_limits<float>::infinity()};
    if (activation && activation->code == Activation::Clip && activation->first <= activation->second)
      return Clamp{activation->first, activation->second};
    return std::nullopt;
  }
  [[nodiscard]] Activation activation() const {
    return low == 0 && high > std::numeric_limits<float>::max() ? Activation{Activation::ReLU}
                                                                : Activation{Activation::Clip, low, high};
  }
};

// What a layer ends in, fused or by being an activation; nothing if it can hold none.
inline std::optional<Activation> final_activation(const Layer& layer) {
  return holds_activation(layer.type) ? fused_activation(layer) : standalone_activation(layer);
}

// What keeps an activation out of a layer that has a place for one.
Reason unless_fusable(const Layer& layer, const Activation& activation);

}  // namespace nnfold
