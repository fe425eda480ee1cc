#include "verify/region.h"

#include <map>
#include <numeric>
#include <set>

#include "exec/run_layer.h"
#include "model/name_index.h"
#include "verify/weight_check.h"

namespace nnfold {
namespace {

class RegionBuilder {
 public:
  RegionBuilder(const Correspondence& pairs, const Propagation& shapes) : pairs_(pairs), shapes_(shapes) {}

  Region build(const std::vector<BlobId>& goals) && {
    for (int side = 0; side < 2; ++side) {
      side_ = side;
      computed_.clear();
      std::vector<BlobId> own = goals;
      for (BlobId& goal : own) goal = side == 0 ? goal : pairs_.twin(0, goal);
      for (const LayerId id : layers_behind(own)) add_step(pairs_.model(side).layers[id]);
      region_.sides[side].goals.reserve(own.size());
      for (const BlobId goal : own) region_.sides[side].goals.push_back(computed_.at(goal));
    }
    return std::move(region_);
  }

 private:
  [[nodiscard]] BlobId cut_at(BlobId blob) const {
    const BlobId first = side_ == 0 ? blob : pairs_.twin(1, blob);
    return first != kNone && pairs_.is_cut(first) ? first : kNone;
  }

  [[nodiscard]] std::set<LayerId> layers_behind(std::vector<BlobId> pending) const {
    const Model& model = pairs_.model(side_);
    std::set<LayerId> layers;
    while (!pending.empty()) {
      const BlobId blob = pending.back();
      pending.pop_back();
      if (model.is_input(blob))
        throw Unrunnable(fmt::format("it depends on the input '{}', which only {} has",
                                     model.blobs[blob].name, model.name));
      if (!layers.insert(model.blobs[blob].producer).second) continue;
      for (const BlobId bottom : model.layers[model.blobs[blob].producer].bottoms) {
        if (cut_at(bottom) == kNone) pending.push_back(bottom);
      }
    }
    return layers;
  }

  ValueId new_value(Region::Value value) {
    region_.values.push_back(value);
    return static_cast<ValueId>(region_.values.size() - 1);
  }

  // A blob that both models have is an input even if this region also computes it, since an app may feed it.
  ValueId value_of(BlobId bottom) {
    const BlobId cut = cut_at(bottom);
    if (cut == kNone) return computed_.at(bottom);
    const auto [entry, is_new] = fed_.try_emplace(cut, static_cast<ValueId>(region_.values.size()));
    if (is_new) region_.inputs.push_back(new_value({cut}));
    return entry->second;
  }

  // Seeing through these lets the layers around them be matched, which spares running those at a fixed size.
  [[nodiscard]] bool hands_on_input(const Layer& layer) const {
    if (layer.type == Type::Split || layer.type == Type::Noop)
      return layer.type == Type::Split || layer.tops.size() <= layer.bottoms.size();
    if (layer.type == Type::Permute) return layer.params.integer(0) == 0;
    if (layer.type != Type::Reshape || side_ != 0) return false;
    const Shape input = shapes_.blobs[layer.bottoms[0]].only();
    return input.complete() && input == shapes_.blobs[layer.tops[0]].only() && input.count() > 4096;
  }

  void add_step(const Layer& layer) {
    Step step{&layer};
    for (const BlobId bottom : layer.bottoms) step.in.push_back(value_of(bottom));
    const bool passes_on = hands_on_input(layer);
    const bool constant =
        layer.type != Type::Custom &&
        std::all_of(step.in.begin(), step.in.end(), [&](ValueId v) { return region_.values[v].constant; });
    for (std::size_t i = 0; i < layer.tops.size(); ++i) {
      const ValueId value = passes_on ? step.in[layer.type == Type::Split ? 0 : i]
                                      : new_value({side_ == 0 ? layer.tops[i] : kNone, constant});
      computed_[layer.tops[i]] = value;
      if (!passes_on) step.out.push_back(value);
    }
    if (!passes_on) region_.sides[side_].steps.push_back(std::move(step));
  }

  const Correspondence& pairs_;
  const Propagation& shapes_;
  Region region_;
  int side_ = 0;
  std::map<BlobId, ValueId> fed_, computed_;
};

// Gives the outputs of the second model's steps the numbers of equal steps of the first.
class Peeler {
 public:
  Peeler(const Region& region, const Machine& machine, Finding& finding)
      : region_(region),
        machine_(machine),
        finding_(finding),
        same_as_(region.values.size()),
        shared_(region.values.size()) {
    std::iota(same_as_.begin(), same_as_.end(), 0);
  }

  std::optional<Region> run() && {
    match_from_start();
    std::vector<std::array<ValueId, 2>> open;
    for (std::size_t i = 0; i < region_.sides[0].goals.size(); ++i)
      open.push_back({region_.sides[0].goals[i], same_as_[region_.sides[1].goals[i]]});
    std::set<std::array<ValueId, 2>> seen;
    Region rest{.values = region_.values};
    for (std::size_t i = 0; i < open.size(); ++i) {
      const auto goal = open[i];
      if (goal[0] == goal[1] || !seen.insert(goal).second || match_at_end(goal, open)) continue;
      for (int side = 0; side < 2; ++side) rest.sides[side].goals.push_back(goal[side]);
    }
    if (!peeled_ && !rest.sides[0].goals.empty()) return std::nullopt;
    for (int side = 0; side < 2 && !rest.sides[0].goals.empty(); ++side) {
      for (const Step& step : region_.sides[side].steps) keep(step, rest.sides[side]);
    }
    rest.trim();
    return rest;
  }

 private:
  bool same_layers(const Step& a, const Step& b) {
    if (a.in.size() != b.in.size()) return false;
    const Finding comparison = compare_layers(*a.layer, *b.layer, machine_);
    if (comparison.agrees()) finding_.add(comparison);
    return comparison.agrees();
  }

  void match_from_start() {
    constexpr std::size_t kMostCandidates = 256;
    const std::vector<Step>& firsts = region_.sides[0].steps;
    std::size_t next = 0;
    for (const Step& step : region_.sides[1].steps) {
      const auto same_value = [&](ValueId a, ValueId b) { return a == same_as_[b]; };
      for (std::size_t i = next > kMostCandidates ? next - kMostCandidates : 0;
           i < std::min(firsts.size(), next + kMostCandidates); ++i) {
        const Step& first = firsts[i];
        if (first.layer->type != step.layer->type || first.out.empty() || shared_[first.out[0]]) continue;
        if (!std::equal(first.in.begin(), first.in.end(), step.in.begin(), step.in.end(), same_value) ||
            !same_layers(first, step))
          continue;
        for (std::size_t k = 0; k < step.out.size(); ++k) {
          same_as_[step.out[k]] = first.out[k];
          shared_[first.out[k]] = true;
        }
        peeled_ = peeled_ || !region_.values[step.out[0]].constant;
        next = i + 1;
        break;
      }
    }
  }

  [[nodiscard]] const Step* step_computing(int side, ValueId value) const {
    const std::vector<Step>& steps = region_.sides[side].steps;
    const auto found = std::partition_point(steps.begin(), steps.end(),
                                            [&](const Step& step) { return step.out.back() < value; });
    return found != steps.end() && found->out.front() <= value ? &*found : nullptr;
  }

  // Equal layers give equal outputs on equal inputs. The converse fails, so the caller may have to try
  // without.
  bool match_at_end(std::array<ValueId, 2> goal, std::vector<std::array<ValueId, 2>>& open) {
    const Step *a = step_computing(0, goal[0]), *b = step_computing(1, goal[1]);
    if (a == nullptr || b == nullptr || a->in.empty() || goal[0] - a->out[0] != goal[1] - b->out[0])
      return false;
    const bool is_cheap = can_run(*a->layer) && a->layer->tensors.empty() &&
                          (type_info(a->layer->type).pointwise || a->in.size() == 1);
    const bool was_compared = std::equal(a->in.begin(), a->in.end(), b->in.begin(), b->in.end(),
                                         [&](ValueId x, ValueId y) { return x == same_as_[y]; });
    if (is_cheap || was_compared || !same_layers(*a, *b)) return false;
    for (std::size_t i = 0; i < a->in.size(); ++i) open.push_back({a->in[i], same_as_[b->in[i]]});
    return peeled_ = true;
  }

  // Constants stay on their own sides: they are no free inputs.
  void keep(Step step, Fragment& fragment) const {
    const bool is_first =
        std::all_of(step.out.begin(), step.out.end(), [&](ValueId v) { return same_as_[v] == v; });
    if (!region_.values[step.out[0]].constant && (!is_first || shared_[step.out[0]])) return;
    for (std::vector<ValueId>* values : {&step.in, &step.out}) {
      for (ValueId& value : *values) value = same_as_[value];
    }
    fragment.steps.push_back(std::move(step));
  }

  const Region& region_;
  const Machine& machine_;
  Finding& finding_;
  std::vector<ValueId> same_as_;
  std::vector<bool> shared_;
  bool peeled_ = false;
};

}  // namespace

void Region::trim() {
  std::vector<bool> is_input(values.size());
  for (Fragment& side : sides) {
    std::vector<bool> needed(values.size());
    for (const ValueId goal : side.goals) needed[goal] = true;
    for (auto step = side.steps.rbegin(); step != side.steps.rend(); ++step) {
      if (std::none_of(step->out.begin(), step->out.end(), [&](ValueId v) { return needed[v]; })) {
        step->layer = nullptr;
        continue;
      }
      for (const ValueId value : step->out) needed[value] = false;
      for (const ValueId value : step->in) needed[value] = true;
    }
    std::erase_if(side.steps, [](const Step& step) { return step.layer == nullptr; });
    for (std::size_t v = 0; v < values.size(); ++v) is_input[v] = is_input[v] || needed[v];
  }
  inputs.clear();
  for (ValueId v = 0; v < std::ssize(values); ++v) {
    if (is_input[v]) inputs.push_back(v);
  }
}

Correspondence::Correspondence(const Model& a, const Model& b)
    : models_{&a, &b},
      twins_{std::vector(a.blobs.size(), kNone), std::vector(b.blobs.size(), kNone)},
      constant_{a.constant_blobs(), b.constant_blobs()},
      joined_(a.blobs.size()) {
  const NameIndex names(b);
  // Blobs that repeat a name correspond in order.
  std::multimap<std::string_view, BlobId> repeats;
  for (const BlobId blob : b.shadowed_blobs) repeats.emplace(b.blobs[blob].name, blob);
  for (BlobId blob = 0; blob < std::ssize(a.blobs); ++blob) {
    BlobId twin = names.find(a.blobs[blob].name);
    if (twin != kNone && twins_[1][twin] != kNone) {
      const auto [repeat, end] = repeats.equal_range(a.blobs[blob].name);
      twin = repeat != end ? repeats.extract(repeat).mapped() : kNone;
    }
    twins_[0][blob] = twin;
    if (twin != kNone) twins_[1][twin] = blob;
  }
}

bool Correspondence::is_goal(BlobId blob) const {
  const BlobId twin = twins_[0][blob];
  return twin != kNone && !joined_[blob] && !models_[0]->is_input(blob) && !models_[1]->is_input(twin);
}

Region Correspondence::region_of(const std::vector<BlobId>& goals, const Propagation& shapes) const {
  return RegionBuilder(*this, shapes).build(goals);
}

std::optional<Region> peeled(const Region& region, const Machine& machine, Finding& finding) {
  return Peeler(region, machine, finding).run();
}

}  // namespace nnfold
