#include "verify/linear_probe.h"

#include "base/random.h"
#include "exec/run_layer.h"

namespace nnfold {
namespace {

constexpr double kProbeDeviations = 6;

bool has_affine_before(const Region& region, const LinearForm& form) {
  if (form.norm() != nullptr) return !form.norm()->tensors.empty();
  return std::any_of(form.before.begin(), form.before.end(),
                     [&](const Step* step) { return is_affine_step(region, *step); });
}

ValueId chain_input(const Region& region, const LinearForm& form) {
  const Step& first = form.before.empty() ? *form.step : *form.before[0];
  return *std::find_if(first.in.begin(), first.in.end(),
                       [&](ValueId v) { return !region.values[v].constant; });
}

// Which of the layer's inputs an element of the blob `x` is.
std::int64_t input_of(const Linear& linear, const Array& x, std::int64_t element) {
  return linear.input_along == Along::Outermost ? element / (x.size() / linear.inputs())
                                                : element % linear.inputs();
}

double steepest_slope(const Activation& activation) {
  if (activation.code == Activation::HardSwish) return 2 + std::fabs(activation.second);
  return std::max(activation.code == Activation::Mish ? 1.1 : 1.0,
                  activation.code == Activation::LeakyReLU ? std::fabs(activation.first) : 0.0);
}

}  // namespace

LinearProbe::LinearProbe(const Region& region, const LinearForms& forms, const ProbeShapes& shapes,
                         std::uint64_t seed, const Machine& machine)
    : region_(region), forms_(forms), machine_(machine) {
  for (int side = 0; side < 2; ++side) {
    sides_[side].values.resize(region.values.size());
    run_steps(forms[side].constants, sides_[side].values, machine);
  }
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    sides_[0].values[region.inputs[i]] = sides_[1].values[region.inputs[i]] =
        Array::random(shapes[i], mix_seed(seed, i), -1, 1);
  }
  if (!forms[0].before.empty()) centre_input(chain_input(region, forms[0]));
  for (int side = 0; side < 2; ++side) {
    Side& own = sides_[side];
    const bool half_bias = forms[side].linear.has_bias &&
                           forms[side].step->layer->tensors[Linear::kBias].storage == Storage::Fp16;
    own.shift_unit =
        half_bias
            ? kFp16Unit
            : static_cast<double>(8 + 2 * (forms[0].affine.size() + forms[1].affine.size())) * kFp32Unit;
    run_steps(forms[side].before, own.values, machine);
    std::vector<Array> inputs;
    for (const ValueId value : forms[side].step->in) inputs.push_back(own.values[value]);
    own.run = std::make_unique<LinearRun>(*forms[side].step->layer, std::move(inputs), machine);
  }
  layout_ = AxisView(run(0).output_shape(), run(0).channel_axis());
}

// Real inputs lie around the mean that the first layers remove, and that is where a folded shift has to be
// right.
void LinearProbe::centre_input(ValueId input) {
  const std::vector<const Step*>& before = forms_[0].before;
  const auto end = std::find_if_not(before.begin(), before.end(),
                                    [&](const Step* step) { return is_affine_step(region_, *step); });
  const Array& probe = sides_[0].values[input];
  LearntAffine affine(probe.size());
  if (!affine.learn(probe.shape(), region_, {before.begin(), end}, sides_[0].values, machine_)) return;
  for (std::int64_t i = 0; i < probe.size(); ++i) {
    const LearntAffine::Element& e = affine.elements[i];
    if (!(std::fabs(e.terms / e.gain) <= 0x1p16)) continue;
    probe[i] -= static_cast<float>(e.shift / e.gain);
    centre_ = std::max(centre_, std::fabs(e.terms / e.gain));
  }
}

bool LinearProbe::learn_outputs() {
  const Shape shape = run(0).output_shape();
  if (shape != run(1).output_shape() || run(0).channel_axis() != run(1).channel_axis()) return false;
  std::array<bool, 2> learnt{};
  parallel_for(machine_.for_work(16 * shape.count()), 2,
               [&](std::int64_t side, int) { learnt[side] = learn_side(static_cast<int>(side)); });
  return learnt[0] && learnt[1];
}

bool LinearProbe::learn_side(int side) {
  const Shape shape = run(side).output_shape();
  LearntAffine& after = sides_[side].after.emplace(shape.count());
  after.learn(shape, [&](Array sums) {
    run(side).finish(sums, {});
    return sums;
  });
  if (!after.learn(shape, region_, forms_[side].affine, sides_[side].values, machine_)) return false;
  for (std::int64_t outer = 0, i = 0; outer < layout_.outer; ++outer) {
    for (std::int64_t channel = 0; channel < layout_.extent; ++channel) {
      const double first = after.elements[channel * layout_.inner].gain;
      for (std::int64_t k = 0; k < layout_.inner; ++k, ++i) {
        if (std::fabs(after.elements[i].gain - first) > kFp32Unit * std::fabs(first)) return false;
      }
    }
  }
  return true;
}

double LinearProbe::gain_ratio(std::int64_t channel) const {
  const double first = sides_[0].after->elements[channel * layout_.inner].gain,
               second = sides_[1].after->elements[channel * layout_.inner].gain;
  const bool both_undefined = std::isnan(first) && std::isnan(second);
  return first == second || both_undefined ? 1 : second == 0 ? NAN : first / second;
}

double LinearProbe::bias_level(std::int64_t channel) const {
  const LearntAffine::Element& e = sides_[1].after->elements[channel * layout_.inner];
  return e.gain == 0 ? 0 : std::fabs(e.shift / e.gain);
}

// Per input channel of a convolution, and per input of any other layer.
std::vector<double> LinearProbe::input_gains(int side) {
  constexpr float kLarge = 0x1p60F;
  const LinearForm& form = forms_[side];
  if (form.norm() != nullptr) {  // No input shows its gains, so they are read; the probes then confirm them.
    return form.norm()->tensors.empty() ? std::vector<double>(form.linear.row_length, 1)
                                        : form.norm()->tensors[0].values();
  }
  const ValueId input = chain_input(region_, form);
  std::array<Array, 2> at;
  for (int i = 0; i < 2; ++i) {
    std::vector<Array> values = sides_[side].values;
    values[input] = Array(values[input].shape(), i == 0 ? 0 : kLarge);
    run_steps(form.before, values, machine_);
    at[i] = values[form.step->in[0]];
  }
  std::vector<double> gains(form.linear.inputs());
  for (std::int64_t i = 0; i < at[0].size(); ++i) {
    double& held = gains[input_of(form.linear, at[0], i)];
    const double gain = (static_cast<double>(at[1][i]) - at[0][i]) / kLarge;
    if (std::fabs(gain) > std::fabs(held)) held = gain;  // Padding has none.
  }
  return gains;
}

std::optional<std::vector<float>> LinearProbe::input_gain_ratios() {
  std::vector<float> ratios;
  if (!has_affine_before(region_, forms_[0]) && !has_affine_before(region_, forms_[1])) return ratios;
  const std::vector<double> first = input_gains(0), second = input_gains(1);
  if (first.size() != second.size() || forms_[0].linear.int8_term != 0) return std::nullopt;
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (!std::isnormal(first[i] / second[i])) return std::nullopt;
    ratios.insert(ratios.end(), forms_[0].linear.window.taps(), static_cast<float>(first[i] / second[i]));
  }
  const Array& x = run(0).inputs()[0];
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const std::int64_t input = input_of(forms_[0].linear, x, i);
    shifted_peak_ = std::max(shifted_peak_, std::fabs(x[i] * second[input] / first[input]));
  }
  return ratios;
}

double LinearProbe::shift_bound(std::int64_t element) const {
  return kZeroedBelow + sides_[0].shift_unit * sides_[0].after->elements[element].terms +
         sides_[1].shift_unit * sides_[1].after->elements[element].terms;
}

// Per channel, what the second model's sums may be off by. Rounded weights meet only the probe's spread
// around its centre; the arithmetic meets all of it.
std::vector<double> LinearProbe::sum_bounds(const WeightCheck& weights) const {
  const Layer& layer = *forms_[1].step->layer;
  const Linear& linear = forms_[1].linear;
  double peak = linear.kind == Linear::Kind::Convolution ? std::fabs(layer.params.real(kPadValueId)) : 0;
  double spread = peak;
  peak = std::max<double>(peak, run(1).inputs()[0].peak());
  spread = centre_ > 0 && !has_affine_before(region_, forms_[1]) ? std::max(spread, 1.0) : peak;
  // A probe cannot be centred on a shift that lies behind a norm or an activation.
  peak = std::max(peak, shifted_peak_);
  spread = std::max(spread, shifted_peak_);
  const double depth = std::sqrt(static_cast<double>(linear.row_length));
  const double arithmetic = kProbeDeviations * kFp32Unit * (4 + depth) * (peak + centre_);
  const double per_norm = std::min(kProbeDeviations, depth) * weights.tolerance() * spread + arithmetic;
  const double per_floor =
      std::min(kProbeDeviations, depth) * weights.tolerance() * spread * weights.floor() * depth;
  std::vector<double> bounds;
  bounds.reserve(weights.channels.size());
  for (const WeightCheck::Channel& channel : weights.channels)
    bounds.push_back(per_norm * channel.norm + per_floor + depth * channel.slack * spread);
  return bounds;
}

Finding LinearProbe::compare_outputs(const WeightCheck& weights,
                                     const std::optional<Activation>& shared_activation) {
  std::array<Array, 2> sums, outputs;
  for (int side = 0; side < 2; ++side) {
    const LinearForm& form = forms_[side];
    sums[side] = run(side).take_sums();
    Array& y = sides_[side].values[form.step->out[0]] = sums[side].clone();
    run(side).finish(y, fused_activation(*form.step->layer));
    run_steps(form.affine, sides_[side].values, machine_);
    run_steps(form.tail, sides_[side].values, machine_);
    outputs[side] = sides_[side].values[form.goal];
  }
  if (outputs[0].shape() != outputs[1].shape())
    return Finding::shapes_differ(outputs[0].shape(), outputs[1].shape());

  Finding finding{.method = Finding::Method::Executed};
  const std::vector<double> per_channel = sum_bounds(weights);
  const auto &first = sides_[0].after->elements, &second = sides_[1].after->elements;
  const int axis = run(0).channel_axis();
  const auto bound = [&](std::int64_t i) {
    return std::fabs(second[i].gain) * per_channel[channel_of(i)] + shift_bound(i);
  };
  if (!shared_activation) {  // The tails are compared on their own; here, that the sums correspond.
    for (std::int64_t i = 0; i < sums[0].size(); ++i) sums[0][i] *= weights.channels[channel_of(i)].gain;
    finding.add(worst_deviation("sum", sums[0], sums[1], axis,
                                [&](std::int64_t i) { return per_channel[channel_of(i)]; }));
    return finding;
  }
  // Before the activation, which may hide a channel. Without a shift on the input, that is the bias alone.
  const bool shifts_input =
      centre_ > 0 || has_affine_before(region_, forms_[0]) || has_affine_before(region_, forms_[1]);
  for (std::int64_t i = 0; i < sums[0].size(); ++i) {
    sums[0][i] = static_cast<float>(first[i].shift + (shifts_input ? first[i].gain * sums[0][i] : 0));
    sums[1][i] = static_cast<float>(second[i].shift + (shifts_input ? second[i].gain * sums[1][i] : 0));
  }
  finding.add(worst_deviation("bias", sums[0], sums[1], axis,
                              [&](std::int64_t i) { return shifts_input ? bound(i) : shift_bound(i); }));
  if (!finding.agrees() || outputs[0].shape() != sums[0].shape()) return finding;
  const double slope = steepest_slope(*shared_activation);
  finding.add(worst_deviation("value", outputs[0], outputs[1], axis, [&](std::int64_t i) {
    return slope * bound(i) + kLayerError * std::fabs(outputs[0][i]);
  }));
  return finding;
}

Bounded LinearProbe::run_tail(int side, Bounded input) const {
  const LinearForm& form = forms_[side];
  std::vector<Bounded> values(region_.values.size());
  for (const Step* step : form.constants) {
    for (const ValueId value : step->out) values[value] = Bounded::fresh(sides_[side].values[value]);
  }
  values[form.tail_input()] = std::move(input);
  const Activation fused = fused_activation(*form.step->layer);
  const Layer activation = activation_layer(fused);
  std::vector<Step> steps;
  if (fused.code != Activation::None)
    steps.push_back({&activation, {form.tail_input()}, {form.tail_input()}});
  for (const Step* step : form.tail) steps.push_back(*step);
  run_bounded(steps, values, Storage::Fp32, machine_);
  return values[form.goal];
}

Finding LinearProbe::compare_tails(const WeightCheck& weights) const {
  // Around the kinks of the usual activations, and far enough out to pass any other.
  constexpr std::array kLevels{0.0, 0.04, -0.04, 0.4,  -0.4, 1.3,   -1.3,   2.7,     -2.7,
                               5.0, -5.0, 7.0,   -7.0, 40.0, -40.0, 3000.0, -3000.0, 1e6};
  const Shape shape = run(0).output_shape();
  const std::int64_t positions = layout_.outer * layout_.inner;
  Finding finding{.method = Finding::Method::Executed};
  std::int64_t finite = 0;
  for (std::int64_t round = 0; round * positions < std::ssize(kLevels); ++round) {
    std::array<Bounded, 2> inputs{Bounded{Array(shape), Array(shape)}, Bounded{Array(shape), Array(shape)}};
    for (std::int64_t i = 0; i < shape.count(); ++i) {
      const std::int64_t position = i / (layout_.inner * layout_.extent) * layout_.inner + i % layout_.inner;
      const double level = kLevels[(round * positions + position) % std::ssize(kLevels)];
      const LearntAffine::Element &first = sides_[0].after->elements[i],
                                  &second = sides_[1].after->elements[i];
      const WeightCheck::Channel& channel = weights.channels[channel_of(i)];
      // A channel whose weights are lost in their floor has no measurable gain, and no sums to speak of.
      const bool is_silent =
          first.gain == 0 || channel.norm <= 16 * weights.floor() * std::sqrt(forms_[0].linear.row_length);
      const double sum = is_silent ? 0 : (level - first.shift) / first.gain;
      const std::array parts{first.gain * sum, second.gain * channel.gain * sum};
      for (int side = 0; side < 2; ++side) {
        const LearntAffine::Element& e = side == 0 ? first : second;
        inputs[side].value[i] = static_cast<float>(parts[side] + e.shift);
        inputs[side].bound[i] = static_cast<float>(weights.tolerance() * std::fabs(parts[side]) +
                                                   2 * kLayerError * e.terms + kZeroedBelow);
      }
    }
    Finding part =
        compare_bounded(run_tail(0, inputs[0]), run_tail(1, inputs[1]), run(0).channel_axis(), finite);
    if (!part.agrees()) return part;
    finding.add(part);
  }
  return finding;
}

}  // namespace nnfold
