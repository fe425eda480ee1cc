// Applies the rules until none fits.
#pragma once

#include <set>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "shape/model_shapes.h"

namespace nnfold {

struct PassInfo {
  std::string_view name;
  std::string_view summary;
  bool as_ncnnoptimize;  // ncnnoptimize has a rewrite of this kind.
};
std::span<const PassInfo> passes();

struct RewriteOptions {
  std::set<std::string, std::less<>> skipped;  // Pass names.
  std::unordered_set<std::string> kept;        // Blob names.
  std::set<int> frozen_lines;  // Layers, by their line in the file, that no rewrite may involve.
  StatedShapes shapes;
};

struct AppliedRewrite {
  std::string_view pass;
  std::vector<std::string> layers;
};

struct DeclinedRewrite {
  std::string_view pass;
  std::string type, layer;
  std::string_view reason;
};

struct Rewritten {
  Model model;
  ModelShapes shapes;
  std::vector<AppliedRewrite> applied;
  std::vector<DeclinedRewrite> declined;
};

// `shapes` are those of `original`, which has weights.
Rewritten rewrite(const Model& original, const ModelShapes& shapes, const RewriteOptions& options);

}  // namespace nnfold
