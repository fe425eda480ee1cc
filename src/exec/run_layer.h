// The reference executor's entry for one layer. It shares no arithmetic with the rewrites that it judges.
#pragma once

#include <vector>

#include "base/error.h"
#include "exec/array.h"
#include "model/model.h"

namespace nnfold {

// The layer has no implementation here, or cannot take these inputs.
class Unrunnable : public Error {
 public:
  using Error::Error;
};

bool can_run(const Layer& layer);

enum class Precision : std::uint8_t {
  Fp32,
  Fp16,  // Weights, inputs and outputs are rounded to fp16, unless the layer's feature mask forbids that.
};

// Inputs that nobody else holds may be overwritten.
std::vector<Array> run_layer(const Layer& layer, std::vector<Array> inputs, const Machine& machine,
                             Precision precision = Precision::Fp32);

// Throws Unrunnable if the layer cannot take these inputs.
std::vector<Shape> output_shapes(const Layer& layer, std::span<const Array> inputs);

}  // namespace nnfold
