// A graph of layers in file order, with their weights.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/layer_types.h"
#include "model/params.h"
#include "model/tensor.h"

namespace nnfold {

using LayerId = int;
using BlobId = int;
inline constexpr int kNone = -1;

struct Layer {
  Type type = Type::Custom;
  std::string custom_type;  // As the file spells it, for custom layers and those treated as built-in.
  std::string name;
  std::vector<BlobId> bottoms;
  std::vector<BlobId> tops;
  Params params;
  std::vector<Tensor> tensors;
  int line = 0;

  [[nodiscard]] std::string_view type_name() const {
    return custom_type.empty() ? type_info(type).name : custom_type;
  }
  [[nodiscard]] std::string label() const;  // For messages: Convolution 'conv1'.
  [[nodiscard]] std::int64_t weight_bytes() const;
};

struct Blob {
  std::string name;
  LayerId producer = kNone;        // None: the app has to feed it.
  std::vector<LayerId> consumers;  // Once per bottom that reads it.
};

struct Model {
  std::string name;  // For messages: the path of the .param file.
  std::vector<Layer> layers;
  std::vector<Blob> blobs;
  bool has_weights = false;
  std::vector<BlobId> shadowed_blobs;  // Those with the name of an earlier blob. Nothing can read them.
  std::vector<std::string> notes;      // What was odd about the files.

  // As in ncnn, the first of that name.
  [[nodiscard]] std::optional<BlobId> find_blob(std::string_view blob_name) const;
  // Fails with a message that names the option.
  [[nodiscard]] BlobId blob_for_option(std::string_view blob_name, std::string_view option) const;
  [[nodiscard]] std::vector<std::string> names_of(const std::vector<BlobId>& ids) const;
  [[nodiscard]] std::string place(const Layer& layer) const;  // file:line: Type 'name'

  [[nodiscard]] bool is_input(BlobId blob) const;
  [[nodiscard]] std::vector<BlobId> inputs() const;
  // The blobs that nothing reads, unread MemoryData aside, and the inputs of a final Noop.
  [[nodiscard]] bool is_output(BlobId blob) const;
  [[nodiscard]] std::vector<BlobId> outputs() const;
  // For each blob, whether it is computed from MemoryData alone.
  [[nodiscard]] std::vector<bool> constant_blobs() const;
  // Leaves out Input, Split and MemoryData, which cost nothing at run time.
  [[nodiscard]] int counted_layers() const;
  [[nodiscard]] std::int64_t weight_bytes() const;
};

// A model of `layers`, whose blob ids refer to `blobs`. Blobs are numbered anew, as ncnn numbers them.
Model assemble(std::string name, std::vector<Layer> layers, const std::vector<Blob>& blobs, bool has_weights);

}  // namespace nnfold
