// What the files and the user say about a model's shapes, and what follows from it.
#pragma once

#include <optional>
#include <set>

#include "shape/propagation.h"

namespace nnfold {

// From --shape, by blob name.
using StatedShapes = std::map<std::string, Shape>;

struct ModelShapes {
  InputShapes inputs;  // As stated or declared, apart from declarations that the graph contradicts.
  std::set<std::string> distrusted;  // The inputs of those declarations.
  // At those input sizes. For costs and hints, and to settle how operands broadcast.
  Propagation nominal;
  // At every input size: from the inputs' ranks and channel counts, and what the layers force.
  Propagation firm;
  std::vector<std::string> notes;
};

// Throws Error if the graph contradicts a stated shape, or its weights contradict each other. The
// declarations of the `distrusted` inputs are ignored: a rewrite may have removed what showed them wrong.
ModelShapes infer_model_shapes(const Model& model, const StatedShapes& stated,
                               const std::set<std::string>& distrusted = {});

// An input that only holds the past keys or values of an SDPA. Apps start with these empty.
bool is_cache_input(const Model& model, BlobId blob);

// Complete shapes for all inputs but caches. Those that nobody declared get the first usual size that the
// graph accepts.
std::optional<InputShapes> plausible_inputs(const Model& model, const ModelShapes& shapes);

}  // namespace nnfold
