#pragma once

#include "passes/rule.h"

namespace nnfold {

// Does the work of one layer further up the graph, and then removes it.
struct BackwardPlan {
  std::vector<LayerId> takers;
  std::vector<std::function<void(Graph&)>> edits;
  std::vector<BlobId> changed;  // The blobs on the way, whose values change.

  void add(LayerId taker, std::function<void(Graph&)> edit) {
    takers.push_back(taker);
    edits.push_back(std::move(edit));
  }

  // `input` is the bottom of `moved` that the plan started from.
  Match removing(LayerId moved, BlobId input) && {
    std::vector<LayerId> layers = takers;
    layers.push_back(moved);
    return {std::move(layers), [plan = std::move(*this), moved, input](Graph& g) {
              for (const auto& edit : plan.edits) edit(g);
              for (const LayerId taker : plan.takers) g.inherit_mask(taker, moved);
              for (const BlobId blob : plan.changed) {
                if (blob != input) g.rename(blob);
              }
              g.absorb_next(g.blob(input).producer, moved);
            }};
  }
};

}  // namespace nnfold
