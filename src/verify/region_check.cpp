#include "verify/region_check.h"

#include "base/random.h"
#include "exec/run_layer.h"
#include "verify/bounded_run.h"
#include "verify/linear_check.h"
#include "verify/linear_form.h"

namespace nnfold {
namespace {

// Loud probes overcome a bias that holds a channel under its ReLU, and quiet ones show the bias. The last is
// for layers that give NaN on negative values, and is run only if all the others did.
constexpr std::array<std::array<float, 2>, 4> kProbeRanges{
    {{-2, 2}, {-4096, 4096}, {-0.0625F, 0.0625F}, {0.125F, 1}}};

// It counts for both sides: where a shift was folded forward, rounded weights meet the first model's terms.
Storage coarsest_storage(const Region& region) {
  for (const Fragment& side : region.sides) {
    for (const Step& step : side.steps) {
      if (!step.layer->tensors.empty() && step.layer->tensors[0].storage == Storage::Fp16)
        return Storage::Fp16;
    }
  }
  return Storage::Fp32;
}

Finding probe_once(const Region& region, const ProbeShapes& shapes, std::array<float, 2> range,
                   std::uint64_t seed, const Machine& machine, std::int64_t& finite) {
  std::array<std::vector<Bounded>, 2> values;
  values[0].resize(region.values.size());
  for (std::size_t i = 0; i < shapes.size(); ++i)
    values[0][region.inputs[i]] =
        Bounded::fresh(Array::random(shapes[i], mix_seed(seed, i), range[0], range[1]));
  values[1] = values[0];
  const Storage storage = coarsest_storage(region);
  run_bounded(region.sides[0].steps, values[0], storage, machine);
  try {
    run_bounded(region.sides[1].steps, values[1], storage, machine);
  } catch (const Unrunnable& error) {
    return Finding::differs(fmt::format("the first model runs, but in the second {}", error.what()));
  }
  Finding finding{.method = Finding::Method::Executed};
  for (std::size_t i = 0; i < region.sides[0].goals.size(); ++i) {
    Finding part =
        compare_bounded(values[0][region.sides[0].goals[i]], values[1][region.sides[1].goals[i]], 0, finite);
    part.goal = static_cast<int>(i);
    if (!part.agrees()) return part;
    finding.add(part);
  }
  return finding;
}

bool has_only(const Region& region, bool (*is_wanted)(Type)) {
  return std::all_of(region.sides.begin(), region.sides.end(), [&](const Fragment& side) {
    return std::all_of(side.steps.begin(), side.steps.end(),
                       [&](const Step& step) { return is_wanted(step.layer->type); });
  });
}

// Layers that only rearrange make no errors, so one probe has to come out the same to the bit. Reshapes hand
// on the memory that they were given, and then no value needs to be looked at.
bool rearranges_alike(const Region& region, const ProbeShapes& shapes, std::uint64_t seed,
                      const Machine& machine) {
  const bool keeps_order = has_only(region, only_reshapes);
  std::array<std::vector<Array>, 2> values;
  values[0].resize(region.values.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    values[0][region.inputs[i]] =
        keeps_order ? Array(shapes[i]) : Array::random(shapes[i], mix_seed(seed, i), -1, 1);
  }
  values[1] = values[0];
  try {
    for (int side = 0; side < 2; ++side) {
      for (const Step& step : region.sides[side].steps) run_steps(std::array{&step}, values[side], machine);
    }
  } catch (const Unrunnable&) {
    return false;
  }
  return std::equal(region.sides[0].goals.begin(), region.sides[0].goals.end(), region.sides[1].goals.begin(),
                    [&](ValueId a, ValueId b) {
                      const Array &x = values[0][a], &y = values[1][b];
                      return x.shape() == y.shape() &&
                             (x.data() == y.data() ||
                              (!keeps_order && std::equal(x.data(), x.data() + x.size(), y.data())));
                    });
}

Finding probe_region(const Region& region, const ProbePlanner& planner, std::uint64_t seed,
                     const Machine& machine) {
  const std::vector<ProbeShapes> plan = planner.plan(region, false);
  if (plan.empty())
    return Finding::unchecked("no input shape was found that its layers take; --shape would help");
  if (has_only(region, [](Type type) { return only_reshapes(type) || type == Type::Permute; }) &&
      std::all_of(plan.begin(), plan.end(), [&](const ProbeShapes& shapes) {
        return rearranges_alike(region, shapes, seed, machine);
      })) {
    return {.method = Finding::Method::Executed};
  }
  Finding finding;
  std::int64_t finite = 0;
  const std::size_t usual = kProbeRanges.size() - 1;
  const std::size_t probes = std::max(plan.size(), usual);
  for (std::size_t i = 0; i < probes + (finite == 0 ? 1 : 0); ++i) {
    Finding part = probe_once(region, plan[i % plan.size()], kProbeRanges[i < probes ? i % usual : usual],
                              mix_seed(seed, i), machine, finite);
    if (!part.agrees()) return part;
    finding.add(part);
  }
  return finite > 0 ? finding : Finding::unchecked("it gives no finite value on any probe");
}

Finding execute_region(const Region& region, const ProbePlanner& planner, std::uint64_t seed,
                       const Machine& machine) {
  for (const Fragment& side : region.sides) {
    for (const Step& step : side.steps) {
      if (!can_run(*step.layer))
        return Finding::unchecked(
            fmt::format("nnfold cannot run {}, and the models differ in or around it", step.layer->label()));
    }
  }
  try {
    if (auto finding = check_linear_region(region, planner, seed, machine)) return std::move(*finding);
  } catch (const Unrunnable&) {  // NOLINT(bugprone-empty-catch): the probes below say which side fails
  }
  try {
    return probe_region(region, planner, seed, machine);
  } catch (const Unrunnable& error) {
    return Finding::unchecked(error.what());
  }
}

}  // namespace

Finding check_region(const Region& region, const ProbePlanner& planner, std::uint64_t seed,
                     const Machine& machine) {
  Finding same_layers;
  const std::optional<Region> rest = peeled(region, machine, same_layers);
  if (!rest) return execute_region(region, planner, seed, machine);
  if (rest->sides[0].goals.empty()) return same_layers;
  Finding core = execute_region(*rest, planner, seed, machine);
  core.goal = 0;
  if (core.agrees()) {
    core.add(same_layers);
    return core;
  }
  // The layers around it may make up for a difference, as a ReLU does for a second one.
  Finding whole = execute_region(region, planner, seed, machine);
  return whole.verdict == Verdict::Unchecked ? core : whole;
}

}  // namespace nnfold
