// A region is what both models compute for some blobs of the same name, back to the nearest such blobs.
#pragma once

#include <array>
#include <vector>

#include "shape/model_shapes.h"
#include "verify/finding.h"

namespace nnfold {

// Numbers the values of a region. The tops of a Split are one value with its bottom.
using ValueId = int;

struct Step {
  const Layer* layer;
  std::vector<ValueId> in, out;
};

// One model's side of a region.
struct Fragment {
  std::vector<Step> steps;  // In order.
  std::vector<ValueId> goals;
};

struct Region {
  struct Value {
    BlobId blob = kNone;  // A blob of the first model that holds it, if any.
    bool constant = false;
  };

  std::array<Fragment, 2> sides;
  std::vector<Value> values;
  std::vector<ValueId> inputs;  // Read by a step or named as a goal, and computed by no step.

  // Drops the steps that no goal needs, and lists the inputs anew.
  void trim();
};

// The two models, and which of their blobs correspond.
class Correspondence {
 public:
  Correspondence(const Model& a, const Model& b);

  [[nodiscard]] const Model& model(int side) const { return *models_[side]; }
  [[nodiscard]] BlobId twin(int side, BlobId blob) const { return twins_[side][blob]; }
  // Whether regions end at this blob of the first model, and whether they begin there.
  [[nodiscard]] bool is_goal(BlobId blob) const;
  [[nodiscard]] bool is_cut(BlobId blob) const {
    return twins_[0][blob] != kNone && !joined_[blob] &&
           !(constant_[0][blob] && constant_[1][twins_[0][blob]]);
  }
  void join_at(BlobId blob) { joined_[blob] = true; }

  // For goals among the tops of one layer of the first model, whose `shapes` hold at every input size. Throws
  // Unrunnable if only one model has an input.
  [[nodiscard]] Region region_of(const std::vector<BlobId>& goals, const Propagation& shapes) const;

 private:
  std::array<const Model*, 2> models_;
  std::array<std::vector<BlobId>, 2> twins_;
  std::array<std::vector<bool>, 2> constant_;
  std::vector<bool> joined_;
};

// The region without the layers at its start and end that are the same in both models. `finding` takes up
// what comparing them measured. Nothing if there are none.
std::optional<Region> peeled(const Region& region, const Machine& machine, Finding& finding);

}  // namespace nnfold
