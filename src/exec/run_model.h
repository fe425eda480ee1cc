// Runs a whole model, or the part of it that some blobs need.
#pragma once

#include <functional>
#include <map>

#include "exec/run_layer.h"

namespace nnfold {

using BlobValues = std::map<BlobId, Array>;

struct RunRequest {
  BlobValues fed;  // Any blob may be fed; its producer then need not run.
  std::vector<BlobId> wanted;
  Precision precision = Precision::Fp32;
  // Called for each wanted blob in file order. A blob is freed after its last reader unless this keeps it.
  std::function<void(BlobId, const Array&)> receive;
  // Optional: called after each layer.
  std::function<void(const Layer&, std::span<const Array> inputs, std::span<const Array> outputs)> watch;
  Progress progress;
};

// Throws Unrunnable, before any work, if a layer that is needed cannot be run.
void run_model(const Model& model, const RunRequest& request, const Machine& machine);
BlobValues run_model(const Model& model, const BlobValues& fed, const std::vector<BlobId>& wanted,
                     const Machine& machine, Precision precision = Precision::Fp32);

// For each blob, whether it follows from the fed ones through layers that can be run.
std::vector<bool> computable_blobs(const Model& model, const BlobValues& fed);

}  // namespace nnfold
