// The six activations that ncnn can fuse into a layer.
#pragma once

#include <optional>

#include "model/model.h"

namespace nnfold {

inline constexpr int kActivationId = 9;
inline constexpr int kActivationParamsId = 10;

struct Activation {
  enum Code : int { None, ReLU, LeakyReLU, Clip, Sigmoid, Mish, HardSwish };

  Code code = None;
  float first = 0;   // Slope, minimum or alpha.
  float second = 0;  // Maximum or beta.

  bool operator==(const Activation&) const = default;
  [[nodiscard]] const char* name() const;
  [[nodiscard]] int param_count() const {
    return code == LeakyReLU ? 1 : code == Clip || code == HardSwish ? 2 : 0;
  }
};

// What a convolution, deconvolution or InnerProduct applies after its bias; None for other layers.
Activation fused_activation(const Layer& layer);
void set_fused_activation(Layer& layer, const Activation& activation);

// The activation that this layer is, if it is one.
std::optional<Activation> standalone_activation(const Layer& layer);
// Linked to no blob yet.
Layer activation_layer(const Activation& activation);

}  // namespace nnfold
