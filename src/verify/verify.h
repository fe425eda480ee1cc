// The verifier. It sees two models and the first one's shapes, and nothing of how the second was made.
#pragma once

#include <set>

#include "shape/model_shapes.h"
#include "verify/finding.h"

namespace nnfold {

struct RegionOptions {
  std::uint64_t seed = 0;
  // nnfold's own promises: the same inputs and outputs in the same order, and no name reused for another
  // value.
  bool strict = false;
  std::vector<std::string> kept;  // With `strict`: further blobs that have to survive.
  Progress progress;
};

struct LocatedFinding {
  std::string layer, blob;  // In the first model.
  Finding finding;
};

struct RegionReport {
  Verdict verdict = Verdict::Agree;
  std::uint64_t seed = 0;
  bool interface_differs = false;        // An input or output is missing.
  std::array<int, 3> counts{};           // Of regions, by Finding::Method.
  LocatedFinding worst;                  // Among those that agree.
  std::vector<LocatedFinding> failures;  // In file order, differences first.
  std::set<int> unchecked_lines;         // Of the first model's layers in regions that could not be checked.
  std::vector<std::string> notes;
};

RegionReport verify_regions(const Model& a, const ModelShapes& shapes, const Model& b,
                            const RegionOptions& options, const Machine& machine);

}  // namespace nnfold
