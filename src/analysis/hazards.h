// What ncnn accepts but is unlikely to be meant.
#pragma once

#include <set>

#include "model/model.h"

namespace nnfold {

// `unguarded` is as in model/fp32_mask.h.
std::vector<std::string> graph_hazards(const Model& model, const std::set<std::string>& unguarded);
// Reads all weights.
std::vector<std::string> weight_hazards(const Model& model, const Machine& machine);

}  // namespace nnfold
