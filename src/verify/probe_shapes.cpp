#include "verify/probe_shapes.h"

#include <numeric>

#include "model/linear.h"
#include "shape/windows.h"
#include "verify/probe_shrink.h"

namespace nnfold {

// For one combination of the inputs' ranks.
class ProbePlanner::Search {
 public:
  Search(const ProbePlanner& planner, const Region& region, ProbeShapes firm, bool lean)
      : planner_(planner),
        region_(region),
        firm_(std::move(firm)),
        lean_(lean),
        values_(region.values.size()) {}

  void add_to(std::vector<ProbeShapes>& plan) {
    const std::size_t before = plan.size();
    const auto found = [&] { return plan.size() > before; };
    const Propagation* reference = &planner_.shapes_.nominal;
    grow(plan, *reference, {});
    // An extent of 1 broadcasts, which a larger one would hide.
    if (!lean_ || !found()) grow(plan, *reference, {.keep_ones = true});
    for (int attempt = 0; attempt < 2 && !found(); ++attempt) {
      if (attempt == 1) {
        adopt_forced_extents();
        grow(plan, *reference, {});
        if (found()) return;
        reference = &planner_.typical();
      }
      grow(plan, *reference, {.keep_ratios = true});
      for (unsigned kept = 1; kept < 16 && !found(); ++kept) grow(plan, *reference, {.kept_axes = kept});
      if (!found()) add_forced_counts(plan);
    }
  }

  // Where a count is forced behind a window, only a few sizes lead to it.
  void scan_sizes(std::vector<ProbeShapes>& plan) {
    constexpr Extent kLongest = 64;
    adopt_forced_extents();
    for (Extent i = 0; i < kLongest * kLongest; ++i) {
      ProbeShapes shapes = firm_;
      for (Shape& shape : shapes) {
        const int last = shape.rank() - 1;
        if (!known(shape[last])) shape.set(last, 1 + (shape.count(0, last) > 0 ? i : i % kLongest));
        for (int axis = 0; axis < last; ++axis) {
          if (!known(shape[axis])) shape.set(axis, 1 + i / kLongest);
        }
      }
      if (offer(plan, std::move(shapes))) return;
    }
  }

 private:
  struct Style {
    bool keep_ones = false, keep_ratios = false;
    unsigned kept_axes = 0;  // Bits, from w outwards.
  };

  [[nodiscard]] Extent reference_extent(const Propagation& reference, std::size_t input, int from_end) const {
    const Shape* shape =
        reference.blobs[region_.values[region_.inputs[input]].blob].of_rank(firm_[input].rank());
    return shape != nullptr && from_end < shape->rank() ? (*shape)[shape->rank() - 1 - from_end] : 0;
  }

  [[nodiscard]] Extent free_extent(const Propagation& reference, const Style& style, std::size_t input,
                                   int from_end, Extent size) const {
    const Extent real = reference_extent(reference, input, from_end);
    if ((style.kept_axes >> from_end & 1U) != 0 && known(real)) return real;
    if (style.keep_ones && real == 1) return 1;
    const Extent small = size + std::array{1, 0, 2, 3}[from_end];
    if (!style.keep_ratios || !known(real)) return small;
    Extent unit = real;
    for (std::size_t other = 0; other < firm_.size(); ++other) {
      const Extent extent = reference_extent(reference, other, from_end);
      if (extent > 1) unit = std::gcd(unit, extent);
    }
    return real == 1 ? 1 : std::min(small, unit) * (real / unit);
  }

  [[nodiscard]] ProbeShapes candidate(const Propagation& reference, const Style& style, Extent size) const {
    ProbeShapes shapes = firm_;
    std::vector<std::pair<Extent, Extent>> symbols;
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      for (int axis = 0; axis < shapes[i].rank(); ++axis) {
        const Extent symbol = shapes[i][axis];
        if (known(symbol)) continue;
        const auto seen = std::find_if(symbols.begin(), symbols.end(),
                                       [&](const auto& entry) { return surely_equal(entry.first, symbol); });
        shapes[i].set(axis, seen != symbols.end()
                                ? seen->second
                                : free_extent(reference, style, i, shapes[i].rank() - 1 - axis, size));
        symbols.emplace_back(symbol, shapes[i][axis]);
      }
    }
    return shapes;
  }

  // The first model has to take the shapes, and broadcast as it does at the declared size.
  bool accepts(const ProbeShapes& shapes) {
    for (std::size_t i = 0; i < shapes.size(); ++i) values_[region_.inputs[i]] = shapes[i];
    if (!std::all_of(shapes.begin(), shapes.end(), [&](const Shape& shape) { return affordable(shape); }))
      return false;
    for (const Step& step : region_.sides[0].steps) {
      bottoms_.clear();
      for (const ValueId value : step.in) bottoms_.push_back(values_[value]);
      Coincidences coincidences;
      if (infer_shapes(*step.layer, bottoms_, tops_, coincidences) != Inferred::Shapes) return false;
      if (!bottoms_.empty() && pools_too_little(*step.layer, bottoms_[0]) &&
          !pools_too_little(*step.layer, planner_.shapes_.nominal.blobs[step.layer->bottoms[0]].only()))
        return false;
      const auto& settled = planner_.shapes_.nominal.settled[step.layer - planner_.model_.layers.data()];
      if (settled && step.layer->type != Type::Squeeze && *settled != coincidences.answers) return false;
      for (std::size_t i = 0; i < tops_.size(); ++i) {
        // Later layers may rule out a rank, or force an extent.
        const Shape* possible = planner_.shapes_.firm.blobs[step.layer->tops[i]].of_rank(tops_[i].rank());
        if (!tops_[i].complete() || possible == nullptr || !possible->may_equal(tops_[i])) return false;
        if (!affordable(tops_[i])) return false;
        values_[step.out[i]] = tops_[i];
      }
    }
    return true;
  }

  // A few digits in a pad or a stride must not cost gigabytes. Only weights justify a larger blob.
  [[nodiscard]] bool affordable(const Shape& shape) const {
    constexpr std::int64_t kMostValues = 1 << 25;
    return shape.count() <= kMostValues || shape.count() <= planner_.model_.weight_bytes();
  }

  bool offer(std::vector<ProbeShapes>& plan, ProbeShapes shapes) {
    if (!accepts(shapes)) return false;
    if (std::find(plan.begin(), plan.end(), shapes) == plan.end()) plan.push_back(std::move(shapes));
    return true;
  }

  void grow(std::vector<ProbeShapes>& plan, const Propagation& reference, const Style& style) {
    const bool tiny = lean_ && firm_.size() == 1 && firm_[0].rank() >= 3;
    // With this many channels, each further position costs as much as the weights do.
    if (tiny && firm_[0][0] > 1 << 15 && offer(plan, with_unit_extents(firm_))) return;
    ProbeShapes last;
    for (Extent size = tiny ? 1 : 2; size <= 256; size += size < 8 ? 1 : size / 2) {
      ProbeShapes shapes = candidate(reference, style, size);
      if (shapes == last) return;
      last = shapes;
      if (!offer(plan, std::move(shapes))) continue;
      if (!lean_) offer(plan, candidate(reference, style, size + 1));
      return;
    }
  }

  // Fills in the inputs' extents that reach a layer which forces them, as Gemm does its depth.
  void adopt_forced_extents() {
    for (std::size_t i = 0; i < firm_.size(); ++i) values_[region_.inputs[i]] = firm_[i];
    for (const Step& step : region_.sides[0].steps) {
      bottoms_.clear();
      for (const ValueId value : step.in) bottoms_.push_back(values_[value]);
      Coincidences coincidences;
      if (infer_shapes(*step.layer, bottoms_, tops_, coincidences) != Inferred::Shapes) return;
      for (std::size_t i = 0; i < step.in.size() && coincidences.assumed == 0; ++i) {
        for (int axis = 0; axis < bottoms_[i].rank(); ++axis)
          substitute(values_[step.in[i]][axis], bottoms_[i][axis]);
      }
      for (std::size_t i = 0; i < tops_.size(); ++i) {
        values_[step.out[i]] = tops_[i];
        // What later layers force on a top holds for the inputs' channels too.
        const Shape* later = planner_.shapes_.firm.blobs[step.layer->tops[i]].of_rank(tops_[i].rank());
        const bool keeps_channels = !bottoms_.empty() && tops_[i][0] <= 0 &&
                                    bottoms_[0].rank() == tops_[i].rank() &&
                                    step.layer->type == Type::BinaryOp;
        if (later != nullptr) substitute(keeps_channels ? firm_[0][0] : tops_[i][0], (*later)[0]);
      }
    }
  }

  void substitute(Extent symbol, Extent extent) {
    for (Shape& shape : firm_) {
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (symbol < 0 && shape[axis] == symbol && known(extent)) shape.set(axis, extent);
      }
    }
  }

  // Where nothing is declared, an InnerProduct or a Reshape may still fix the number of values.
  void add_forced_counts(std::vector<ProbeShapes>& plan) {
    for (const Step& step : region_.sides[0].steps) {
      const auto linear = describe_linear(*step.layer);
      Shape top = planner_.shapes_.firm.blobs[step.layer->tops[0]].only();
      for (int axis = 0; axis < top.rank(); ++axis) top.set(axis, known(top[axis]) ? top[axis] : 2);
      const std::int64_t count = linear ? linear->row_length : top.count();
      for (int open = 0; count > 0 && open < Shape::kMostAxes; ++open) {
        ProbeShapes shapes = firm_;
        for (Shape& shape : shapes) spread_count(shape, count, open);
        offer(plan, std::move(shapes));
      }
    }
  }

  static ProbeShapes with_unit_extents(ProbeShapes shapes) {
    for (Shape& shape : shapes) spread_count(shape, 1, Shape::kMostAxes);
    return shapes;
  }

  // Sets the unknown extents to 1, but for the one on axis `open`.
  static void spread_count(Shape& shape, std::int64_t count, int open) {
    const bool is_open = open < shape.rank() && !known(shape[open]);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (!known(shape[axis])) shape.set(axis, 1);
    }
    if (is_open) shape.set(open, std::max<std::int64_t>(count / shape.count(), 1));
  }

  const ProbePlanner& planner_;
  const Region& region_;
  ProbeShapes firm_;
  bool lean_;
  std::vector<Shape> values_, bottoms_, tops_;
};

const Propagation& ProbePlanner::typical() const {
  std::call_once(guessed_, [this] {
    if (const auto inputs = plausible_inputs(model_, shapes_)) guess_ = propagate(model_, *inputs);
  });
  return guess_ ? *guess_ : shapes_.nominal;
}

std::vector<ProbeShapes> ProbePlanner::plan(const Region& region, bool lean) const {
  constexpr std::int64_t kMostCombinations = 64;
  const auto possible = [&](ValueId input) -> const Possible& {
    return shapes_.firm.blobs[region.values[input].blob];
  };
  std::int64_t combinations = 1;
  for (const ValueId input : region.inputs)
    combinations = std::min(combinations * possible(input).size(), kMostCombinations + 1);
  // With too many inputs of unknown rank, all take the same one.
  const bool in_step = combinations > kMostCombinations;
  std::vector<ProbeShapes> by_rank(in_step ? Shape::kMostAxes : combinations);
  for (std::int64_t index = 0; index < std::ssize(by_rank); ++index) {
    std::int64_t rest = index;
    for (const ValueId input : region.inputs) {
      const Possible& shapes = possible(input);
      const Shape* same_rank = in_step ? shapes.of_rank(static_cast<int>(index) + 1) : nullptr;
      by_rank[index].push_back(same_rank != nullptr ? *same_rank : *(shapes.begin() + rest % shapes.size()));
      rest /= shapes.size();
    }
  }
  std::vector<ProbeShapes> plan;
  for (const ProbeShapes& firm : by_rank) Search(*this, region, firm, lean).add_to(plan);
  if (plan.empty()) {
    for (const ProbeShapes& firm : by_rank) Search(*this, region, firm, lean).scan_sizes(plan);
  }
  for (ProbeShapes& shapes : plan) shapes = shrunk(region, std::move(shapes));
  return plan;
}

}  // namespace nnfold
