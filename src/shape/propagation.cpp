#include "shape/propagation.h"

#include <functional>

#include "shape/rule_context.h"

namespace nnfold {
namespace {

// Blobs that share their symbols got their shapes from one blob, so whatever its rank, they have the same.
bool have_one_origin(const Possible& a, const Possible& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end()) &&
         !std::all_of(a.begin(), a.end(), std::mem_fn(&Shape::complete));
}

// Tries a layer's rule on every combination of its bottoms' ranks and of the coincidences that are open.
class Enumerator {
 public:
  enum class Outcome { Fits, Anything, Contradiction };

  // Calls visit(bottoms, tops, coincidences) for each case that fits.
  template <class Visit>
  Outcome run(const Layer& layer, const std::vector<Possible>& blobs, std::optional<std::uint32_t> precedent,
              Visit visit) {
    fits_ = anything_ = false;
    const std::size_t count = layer.bottoms.size();
    bottoms_.resize(count);
    if (layer.type == Type::Concat || layer.type == Type::Eltwise ||
        (count == 2 && have_one_origin(blobs[layer.bottoms[0]], blobs[layer.bottoms[1]]))) {
      for (int rank = 1; rank <= Shape::kMostAxes; ++rank) {
        try_case(layer, precedent, visit,
                 [&](std::size_t i) { return blobs[layer.bottoms[i]].of_rank(rank); });
      }
      return outcome();
    }
    constexpr std::int64_t kMostCases = 4096;
    std::int64_t cases = 1;
    for (const BlobId bottom : layer.bottoms) cases = std::min(cases * blobs[bottom].size(), kMostCases + 1);
    if (cases > kMostCases || layer.type == Type::Custom) return Outcome::Anything;
    for (std::int64_t index = 0; index < cases; ++index) {
      std::int64_t rest = 0;
      try_case(layer, precedent, visit, [&](std::size_t i) {
        const Possible& possible = blobs[layer.bottoms[i]];
        if (possible.size() == 1 && i > 0) return possible.begin();
        if (i == 0) rest = index;
        const Shape* shape = possible.begin() + rest % possible.size();
        rest /= possible.size();
        return shape;
      });
    }
    return outcome();
  }

 private:
  template <class Visit, class Pick>
  void try_case(const Layer& layer, std::optional<std::uint32_t> precedent, Visit& visit, Pick pick) {
    int asked = 0;
    for (std::uint32_t answers = 0; answers < 1U << asked; ++answers) {
      for (std::size_t i = 0; i < bottoms_.size(); ++i) {
        const Shape* shape = pick(i);
        if (shape == nullptr) return;
        bottoms_[i] = *shape;
      }
      Coincidences coincidences{.answers = precedent.value_or(answers)};
      const Inferred inferred = infer_shapes(layer, bottoms_, tops_, coincidences);
      if (!precedent && coincidences.assumed != 0) asked = coincidences.count;
      if (inferred == Inferred::Contradiction) continue;
      (inferred == Inferred::Anything ? anything_ : fits_) = true;
      // A case with known tops makes an irregular one, such as 2-D pooling of a vector, implausible.
      if (inferred == Inferred::Shapes) visit(bottoms_, tops_, coincidences);
    }
  }

  [[nodiscard]] Outcome outcome() const {
    return fits_ ? Outcome::Fits : anything_ ? Outcome::Anything : Outcome::Contradiction;
  }

  std::vector<Shape> bottoms_, tops_;
  bool fits_ = false, anything_ = false;
};

void name_unknowns(Possible& possible, Extent& last_symbol) {
  for (Shape& shape : possible) {
    for (int i = 0; i < shape.rank(); ++i) {
      if (shape[i] == 0) shape.set(i, --last_symbol);
    }
  }
}

// What of `shapes` agrees with what the readers were found to need.
Possible narrowed(const Possible& shapes, const Possible& needed) {
  Possible result;
  for (Shape shape : shapes) {
    const Shape* need = needed.of_rank(shape.rank());
    if (need == nullptr) continue;
    for (int axis = 0; axis < shape.rank(); ++axis) force(shape, axis, (*need)[axis]);
    result.add(shape);
  }
  return result.size() > 0 ? result : shapes;
}

// Carries what the readers need of a top over to the bottoms. False if the top cannot be as they need it.
bool adopt_need(const Layer& layer, const Shape& top, const Shape& need, std::span<Shape> bottoms) {
  if (!need.may_equal(top)) return false;
  for (int from = 0; from < top.rank(); ++from) {
    for (Shape& bottom : bottoms) {
      for (int to = 0; to < bottom.rank(); ++to) {
        if (surely_equal(bottom[to], top[from])) force(bottom, to, need[from]);
      }
    }
  }
  // Merged reshapes state this count, and a second run must not know more than the check of the first.
  return !only_reshapes(layer.type) || !need.complete() || force_count(bottoms[0], need.count());
}

class Propagator {
 public:
  Propagator(const Model& model, const InputShapes& inputs, const Propagation* precedent)
      : model_(model), inputs_(inputs), precedent_(precedent) {
    result_.blobs.resize(model.blobs.size());
    result_.settled.resize(model.layers.size());
  }

  Propagation run() && {
    forward({});
    if (open_) {
      for (LayerId id = static_cast<LayerId>(model_.layers.size()) - 1; id >= 0; --id) backward(id);
      const std::vector<Possible> needed = result_.blobs;
      forward(needed);
    }
    return std::move(result_);
  }

 private:
  // Whether a Squeeze removes an axis is no question of broadcasting, so declared extents do not settle it.
  [[nodiscard]] std::optional<std::uint32_t> precedent(LayerId id) const {
    return precedent_ != nullptr && model_.layers[id].type != Type::Squeeze ? precedent_->settled[id]
                                                                            : std::nullopt;
  }

  // An operand that is as long as the result at the declared size does not broadcast along that axis.
  void settle_broadcast(const Layer& layer, const Shape& top, std::span<Shape> bottoms) const {
    if (precedent_ == nullptr || layer.type != Type::BinaryOp) return;
    for (std::size_t i = 0; i < bottoms.size(); ++i) {
      const Shape declared = precedent_->blobs[layer.bottoms[i]].only();
      for (int axis = 0; declared.rank() == top.rank() && axis < top.rank(); ++axis) {
        if (declared[axis] > 1 && declared[axis] == top[axis]) force(bottoms[i], axis, top[axis]);
      }
    }
  }

  void finish_blob(BlobId blob, const std::vector<Possible>& needed) {
    Possible& possible = result_.blobs[blob];
    if (!needed.empty()) possible = narrowed(possible, needed[blob]);
    name_unknowns(possible, result_.last_symbol);
    open_ = open_ || possible.size() > 1 || !known(possible.only()[0]);
  }

  void forward(const std::vector<Possible>& needed) {
    result_.contradicted.clear();
    for (const BlobId input : model_.inputs()) {
      const auto stated = inputs_.find(input);
      result_.blobs[input] = stated != inputs_.end() ? Possible(stated->second) : Possible::anything();
      finish_blob(input, needed);
    }
    for (LayerId id = 0; id < std::ssize(model_.layers); ++id) {
      const Layer& layer = model_.layers[id];
      if (layer.type == Type::Input) continue;
      for (const BlobId top : layer.tops) result_.blobs[top] = {};
      int cases = 0;
      const auto outcome = enumerator_.run(
          layer, result_.blobs, precedent(id), [&](auto& bottoms, auto& tops, const Coincidences& c) {
            if (!tops.empty()) settle_broadcast(layer, tops[0], bottoms);
            for (std::size_t i = 0; i < bottoms.size(); ++i)
              open_ = open_ || bottoms[i] != result_.blobs[layer.bottoms[i]].only();
            for (std::size_t i = 0; i < tops.size(); ++i) result_.blobs[layer.tops[i]].add(tops[i]);
            result_.settled[id] = ++cases == 1 && c.assumed == 0 ? std::optional(c.answers) : std::nullopt;
          });
      if (outcome == Enumerator::Outcome::Contradiction) result_.contradicted.push_back(id);
      for (const BlobId top : layer.tops) {
        if (outcome != Enumerator::Outcome::Fits) result_.blobs[top] = Possible::anything();
        finish_blob(top, needed);
      }
    }
  }

  // Keeps the ranks of the bottoms that lead to possible tops, and learns their extents.
  void backward(LayerId id) {
    const Layer& layer = model_.layers[id];
    needed_.assign(layer.bottoms.size(), {});
    const auto outcome = enumerator_.run(
        layer, result_.blobs, precedent(id), [&](auto& bottoms, auto& tops, const Coincidences&) {
          for (std::size_t i = 0; i < tops.size(); ++i) {
            const Shape* need = result_.blobs[layer.tops[i]].of_rank(tops[i].rank());
            if (need == nullptr || !adopt_need(layer, tops[i], *need, bottoms)) return;
            settle_broadcast(layer, *need, bottoms);
          }
          for (std::size_t i = 0; i < bottoms.size(); ++i) needed_[i].add(bottoms[i]);
        });
    for (std::size_t i = 0; outcome == Enumerator::Outcome::Fits && i < needed_.size(); ++i) {
      result_.blobs[layer.bottoms[i]] = narrowed(result_.blobs[layer.bottoms[i]], needed_[i]);
    }
  }

  const Model& model_;
  const InputShapes& inputs_;
  const Propagation* precedent_;
  Propagation result_;
  Enumerator enumerator_;
  std::vector<Possible> needed_;
  bool open_ = false;  // Some rank or outermost extent is unknown, or a layer forces an extent.
};

}  // namespace

Possible Possible::anything() {
  Possible possible;
  for (int rank = 1; rank <= Shape::kMostAxes; ++rank) possible.add(Shape::filled(rank, 0));
  return possible;
}

void Possible::add(const Shape& shape) {
  for (Shape& held : *this) {
    if (held.rank() != shape.rank()) continue;
    for (int i = 0; i < shape.rank(); ++i) {
      if (held[i] != shape[i]) held.set(i, 0);
    }
    return;
  }
  shapes_[size_++] = shape;
}

const Shape* Possible::of_rank(int rank) const {
  const Shape* found = std::find_if(begin(), end(), [=](const Shape& shape) { return shape.rank() == rank; });
  return found != end() ? found : nullptr;
}

Propagation propagate(const Model& model, const InputShapes& inputs, const Propagation* precedent) {
  return Propagator(model, inputs, precedent).run();
}

}  // namespace nnfold
