// Parts of a model as models of their own. Blobs that they read from outside get Input layers.
#pragma once

#include <functional>

#include "model/model.h"

namespace nnfold {

// The parameters of the Input layer for a blob.
using InputDeclaration = std::function<Params(BlobId)>;

// What computes `to` from `from`. Without `to`: the outputs that depend on `from`.
Model cut_at_blobs(const Model& model, const std::vector<BlobId>& from, std::vector<BlobId> to,
                   const InputDeclaration& declare);
// The layers at file positions [first, last], and the constants that they read.
Model cut_at_layers(const Model& model, LayerId first, LayerId last, const InputDeclaration& declare);

}  // namespace nnfold
