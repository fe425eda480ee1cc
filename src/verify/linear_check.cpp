#include "verify/linear_check.h"

#include "base/random.h"
#include "verify/linear_probe.h"

namespace nnfold {
namespace {

// Where the tails differ, no layer says what the gain is, so it is read from a large weight near the row's
// start.
float measured_gain(const float* original, const float* actual, std::int64_t length, double floor) {
  std::int64_t best = 0;
  for (std::int64_t i = 0; i < length && (i < 64 || std::fabs(actual[best]) < 16 * floor); ++i) {
    if (std::fabs(actual[i]) > std::fabs(actual[best]) || !std::isfinite(actual[best])) best = i;
  }
  const float gain = actual[best] / original[best];
  return std::isfinite(gain) ? gain : 1;
}

class LinearCheck {
 public:
  LinearCheck(const Region& region, LinearForms forms, const Machine& machine)
      : region_(region), forms_(std::move(forms)), machine_(machine), linear_(forms_[0].linear) {
    const auto first = forms_[0].sole_activation();
    if (first && first == forms_[1].sole_activation()) shared_activation_ = first;
  }

  std::optional<Finding> run(const ProbePlanner& planner, std::uint64_t seed) {
    if (!prepare_probes(planner, seed)) return std::nullopt;
    const auto layers = static_cast<int>(forms_[0].affine.size() + forms_[1].affine.size() +
                                         forms_[0].before.size() + forms_[0].tail.size());
    WeightCheck weights(tensor(0), tensor(1), 6 + 2 * layers, machine_);
    if (!shared_activation_) weights.allow_measured_gains();
    for (std::int64_t o = 0; o < linear_.outputs; ++o) {
      const double gain = probes_[0]->gain_ratio(o);
      for (const auto& probe : probes_) {
        if (shared_activation_ && !(std::fabs(probe->gain_ratio(o) - gain) <= kFp32Unit * std::fabs(gain)))
          return std::nullopt;
      }
      weights.channels[o] = {.gain = static_cast<float>(gain),
                             .level = static_cast<float>(probes_[0]->bias_level(o))};
    }
    stream(weights);
    Finding finding = weights.finish();
    for (std::size_t i = 0; i < probes_.size() && finding.agrees(); ++i) {
      Finding part = probes_[i]->compare_outputs(weights, shared_activation_);
      if (part.agrees() && !shared_activation_) part = probes_[i]->compare_tails(weights);
      if (!part.agrees()) return part;
      finding.add(part);
    }
    return finding;
  }

 private:
  [[nodiscard]] const Tensor& tensor(int side) const { return forms_[side].step->layer->tensors[0]; }

  bool prepare_probes(const ProbePlanner& planner, std::uint64_t seed) {
    const Linear& other = forms_[1].linear;
    if (linear_.outputs != other.outputs || linear_.row_length != other.row_length ||
        linear_.groups != other.groups)
      return false;
    const bool has_before = !forms_[0].before.empty() || !forms_[1].before.empty();
    if (has_before && !shared_activation_) return false;
    // With equal windows and nothing in front, further sizes would only repeat the same sums.
    for (const ProbeShapes& shapes : planner.plan(region_, !has_before && linear_.window == other.window)) {
      probes_.push_back(
          std::make_unique<LinearProbe>(region_, forms_, shapes, mix_seed(seed, probes_.size()), machine_));
      if (!probes_.back()->learn_outputs()) return false;
      auto ratios = probes_.back()->input_gain_ratios();
      if (!ratios) return false;
      if (probes_.size() == 1) input_gains_ = std::move(*ratios);
    }
    return !probes_.empty();
  }

  void scale_inputs(std::int64_t first, std::int64_t count, float* block) const {
    for (std::int64_t o = first; !input_gains_.empty() && o < first + count;
         ++o, block += linear_.row_length) {
      std::transform(block, block + linear_.row_length,
                     &input_gains_[o / linear_.outputs_per_group() * linear_.row_length], block,
                     std::multiplies<>());
    }
  }

  void stream(WeightCheck& weights) const {
    for (const auto& probe : probes_) {
      for (int side = 0; side < 2; ++side) probe->run(side).summation().prepare_all(machine_.serial());
    }
    const std::int64_t length = linear_.row_length, block = tensor(0).channels_per_block();
    const std::int64_t room = (block * length + 2 * kWeightSlack) / kWeightSlack * kWeightSlack;
    std::vector<std::array<Scratch, 2>> scratch(machine_.threads);
    parallel_ranges(machine_, linear_.outputs, block, [&](std::int64_t begin, std::int64_t end, int worker) {
      if (weights.has_failed()) return;
      auto* original = scratch[worker][0].get<float>(2 * room);
      const std::array blocks{original, original + room};
      for (int side = 0; side < 2; ++side) {
        probes_[0]->run(side).read_weights(begin, end - begin, blocks[side]);
        std::fill_n(blocks[side] + (end - begin) * length, kWeightSlack, 0.0F);
        for (const auto& probe : probes_)
          probe->run(side).summation().add({begin, end - begin}, blocks[side], scratch[worker][1]);
      }
      scale_inputs(begin, end - begin, original);
      for (std::int64_t o = begin; !shared_activation_ && o < end; ++o) {
        weights.channels[o].gain = measured_gain(original + (o - begin) * length,
                                                 blocks[1] + (o - begin) * length, length, weights.floor());
      }
      weights.compare(begin, end - begin, original, blocks[1], worker);
    });
  }

  const Region& region_;
  LinearForms forms_;
  Machine machine_;
  Linear linear_;
  std::optional<Activation> shared_activation_;
  std::vector<std::unique_ptr<LinearProbe>> probes_;
  std::vector<float> input_gains_;
};

}  // namespace

std::optional<Finding> check_linear_region(const Region& region, const ProbePlanner& planner,
                                           std::uint64_t seed, const Machine& machine) {
  auto first = LinearForm::of(region, 0);
  auto second = first ? LinearForm::of(region, 1) : std::nullopt;
  if (!second) return std::nullopt;
  return LinearCheck(region, {std::move(*first), std::move(*second)}, machine).run(planner, seed);
}

}  // namespace nnfold
