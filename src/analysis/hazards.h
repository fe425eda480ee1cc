// What ncnn accepts but is unlikely to be meant.
#pragma once

#include "model/model.h"

namespace nnfold {

std::vector<std::string> graph_hazards(const Model& model);
// Reads all weights.
std::vector<std::string> weight_hazards(const Model& model, const Machine& machine);

}  // namespace nnfold
