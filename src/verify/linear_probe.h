// One probe of a linear region: both sides' runs, and what their per-channel layers turn out to do.
#pragma once

#include "verify/bounded_run.h"
#include "verify/linear_form.h"
#include "verify/probe_shapes.h"
#include "verify/weight_check.h"

namespace nnfold {

using LinearForms = std::array<LinearForm, 2>;

class LinearProbe {
 public:
  LinearProbe(const Region& region, const LinearForms& forms, const ProbeShapes& shapes, std::uint64_t seed,
              const Machine& machine);

  [[nodiscard]] LinearRun& run(int side) const { return *sides_[side].run; }
  // False if a layer after the linear one is not uniform within each of its channels, or changes the shape.
  [[nodiscard]] bool learn_outputs();
  // What the first model's weights of each output channel have to be multiplied by; NaN if nothing will do.
  [[nodiscard]] double gain_ratio(std::int64_t channel) const;
  [[nodiscard]] double bias_level(std::int64_t channel) const;
  // The same for each weight of a row of each group. Empty if they are all 1; nothing if they cannot be told.
  [[nodiscard]] std::optional<std::vector<float>> input_gain_ratios();

  // Once all weights have passed.
  [[nodiscard]] Finding compare_outputs(const WeightCheck& weights,
                                        const std::optional<Activation>& shared_activation);
  // Runs what follows the affine layers over the whole range of each channel.
  [[nodiscard]] Finding compare_tails(const WeightCheck& weights) const;

 private:
  struct Side {
    std::vector<Array> values;
    std::unique_ptr<LinearRun> run;
    std::optional<LearntAffine> after;
    double shift_unit = 0;  // What its bias may be off by, as a share of its terms.
  };

  [[nodiscard]] bool learn_side(int side);
  void centre_input(ValueId input);
  [[nodiscard]] std::vector<double> input_gains(int side);
  [[nodiscard]] std::int64_t channel_of(std::int64_t element) const {
    return layout_.inner == 1 && element < layout_.extent ? element
                                                          : element / layout_.inner % layout_.extent;
  }
  [[nodiscard]] double shift_bound(std::int64_t element) const;
  [[nodiscard]] std::vector<double> sum_bounds(const WeightCheck& weights) const;
  [[nodiscard]] Bounded run_tail(int side, Bounded input) const;

  const Region& region_;
  const LinearForms& forms_;
  Machine machine_;
  std::array<Side, 2> sides_;
  AxisView layout_{Shape{1}, 0};
  double centre_ = 0;  // How far the probe lies from zero.
  // The largest input of the first model's linear layer, in units of the second's: what rounded weights meet
  // once a shift is folded.
  double shifted_peak_ = 0;
};

}  // namespace nnfold
