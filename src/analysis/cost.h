// What one inference costs, at the declared input size.
#pragma once

#include "shape/propagation.h"

namespace nnfold {

struct Cost {
  int layers = 0;  // Without Input, Split and MemoryData.
  std::int64_t weight_bytes = 0;
  // The rest leaves out the layers whose shapes are unknown.
  int layers_without_shapes = 0;
  std::int64_t macs = 0;
  std::int64_t blob_traffic_bytes = 0;  // Read and written, in fp32.
  std::int64_t peak_blob_bytes = 0;     // If the layers run in file order and free what is no longer needed.

  [[nodiscard]] bool is_complete() const { return layers_without_shapes == 0; }
};

Cost measure_cost(const Model& model, const Propagation& shapes);
std::int64_t layer_macs(const Layer& layer, const Propagation& shapes);

}  // namespace nnfold
