// The values that a model is run on.
#pragma once

#include "api/call.h"
#include "exec/run_model.h"
#include "format/npy.h"

namespace nnfold {

struct Feeds {
  ModelShapes shapes;                // With those of the .npy files counted as stated.
  std::optional<BlobValues> values;  // Nothing if some input's shape is unknown and no guess fits.
  std::vector<InputNote> inputs;

  // Fails with the advice to give a shape.
  [[nodiscard]] const BlobValues& required(const Model& model) const;
};

// Inputs without a file get seeded values in the options' range.
Feeds make_feeds(const Call& call, const Model& model, const std::map<std::string, std::string>& files,
                 const InputOptions& options);

// A leading axis of 1 is a batch axis if the blob has no use for it.
Shape input_shape(const std::string& path, std::vector<std::int64_t> extents, const Possible& possible);
// Axes of extent 1 may be missing or added. Otherwise the array has the file's own shape.
Array as_array(const NpyArray& npy, const Shape& expected);

}  // namespace nnfold
