// One run of a linear layer, in steps that the verifier can take one by one.
#pragma once

#include "exec/weighted_sums.h"
#include "model/activation.h"

namespace nnfold {

class LinearRun {
 public:
  enum class Weights : std::uint8_t { AsStored, Half, Squared };

  // Throws Unrunnable if the layer cannot take these inputs.
  LinearRun(const Layer& layer, std::vector<Array> inputs, const Machine& machine,
            Weights mode = Weights::AsStored);

  [[nodiscard]] const Shape& output_shape() const { return shape_; }
  [[nodiscard]] int channel_axis() const {
    return linear_.output_along == Along::Outermost ? 0 : shape_.rank() - 1;
  }
  [[nodiscard]] const std::vector<Array>& inputs() const { return inputs_; }

  // The weights as the layer multiplies by them: for an int8 layer, the integers.
  void read_weights(std::int64_t first, std::int64_t count, float* to) const;
  [[nodiscard]] WeightedSums& summation() const { return *summation_; }
  void sum_all();
  // Once all weights have passed: the sums in the output's shape.
  [[nodiscard]] Array take_sums();

  // In place, on any values in the output's shape: dequantises, adds the bias, and applies `activation`.
  void finish(const Array& sums, const Activation& activation) const;

 private:
  void adopt_dynamic_weights();
  void quantise_input();
  [[nodiscard]] std::unique_ptr<WeightedSums> make_summation() const;
  [[nodiscard]] float weight_scale(std::int64_t output) const;

  const Layer& layer_;
  Linear linear_;
  std::vector<Array> inputs_;
  Machine machine_;
  Weights mode_;
  Shape shape_;
  Tensor weights_;
  std::vector<float> bias_, weight_scales_, sum_scales_;
  std::unique_ptr<WeightedSums> summation_;
};

}  // namespace nnfold
