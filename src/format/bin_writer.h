#pragma once

#include <string>
#include <vector>

#include "format/sink.h"
#include "model/model.h"

namespace nnfold {

struct DamagedTensor {
  LayerId layer;
  int tensor;
  std::string cause;
};

// Writes all tensors, with their gains, in one pass over the weights. Returns those that were written as fp16
// and should not have been: the caller changes their storage and writes again.
std::vector<DamagedTensor> write_weights(const Model& model, ByteSink& sink, const Machine& machine,
                                         const Progress& progress = {});

}  // namespace nnfold
