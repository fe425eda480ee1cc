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

// Reads the new file while it is being written. Whatever it reads has been written first and is not written
// again.
using ReadBack = std::function<void(const NamedBytes&)>;

// Writes all tensors, with their gains, in one pass over the weights. Returns those that were written as fp16
// and should not have been: the caller changes their storage and writes again.
std::vector<DamagedTensor> write_weights(const Model& model, ByteSink& sink, const Machine& machine,
                                         const Progress& progress, const ReadBack& check);

}  // namespace nnfold
