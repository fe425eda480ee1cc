// The shapes to run a region at. Ranks are real, and so is every extent that the region depends on. The
// others are small, unequal, and tried odd and even.
#pragma once

#include <mutex>

#include "verify/region.h"

namespace nnfold {

using ProbeShapes = std::vector<Shape>;  // One for each of the region's inputs.

class ProbePlanner {
 public:
  ProbePlanner(const Model& first, const ModelShapes& shapes) : model_(first), shapes_(shapes) {}

  // All that the first model's side accepts; empty if none was found. A `lean` plan has one of least size per
  // rank.
  [[nodiscard]] std::vector<ProbeShapes> plan(const Region& region, bool lean) const;

 private:
  class Search;
  // The shapes at the declared input size, or else at a guessed one.
  [[nodiscard]] const Propagation& typical() const;

  const Model& model_;
  const ModelShapes& shapes_;
  mutable std::once_flag guessed_;
  mutable std::optional<Propagation> guess_;
};

}  // namespace nnfold
