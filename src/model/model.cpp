#include "model/model.h"

#include <algorithm>

#include "base/error.h"

namespace nnfold {

std::string Layer::label() const { return fmt::format("{} '{}'", type_name(), name); }

std::int64_t Layer::weight_bytes() const {
  std::int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.file_bytes();
  return bytes;
}

std::optional<BlobId> Model::find_blob(std::string_view blob_name) const {
  for (BlobId blob = 0; blob < std::ssize(blobs); ++blob) {
    if (blobs[blob].name == blob_name) return blob;
  }
  return std::nullopt;
}

BlobId Model::blob_for_option(std::string_view blob_name, std::string_view option) const {
  if (const auto blob = find_blob(blob_name)) return *blob;
  for (const Layer& layer : layers) {
    if (layer.name == blob_name && !layer.tops.empty()) {
      fail("{}: {} takes a blob, but '{}' is a layer; its blob is '{}'", name, option, blob_name,
           blobs[layer.tops[0]].name);
    }
  }
  fail("{}: {} names the blob '{}', which the model does not have", name, option, blob_name);
}

std::vector<std::string> Model::names_of(const std::vector<BlobId>& ids) const {
  std::vector<std::string> names;
  names.reserve(ids.size());
  for (const BlobId blob : ids) names.push_back(blobs[blob].name);
  return names;
}

std::string Model::place(const Layer& layer) const {
  return fmt::format("{}:{}: {}", name, layer.line, layer.label());
}

bool Model::is_input(BlobId blob) const {
  return blobs[blob].producer == kNone || layers[blobs[blob].producer].type == Type::Input;
}

std::vector<BlobId> Model::inputs() const {
  std::vector<BlobId> result;
  for (BlobId blob = 0; blob < std::ssize(blobs); ++blob) {
    if (is_input(blob)) result.push_back(blob);
  }
  return result;
}

bool Model::is_output(BlobId blob) const {
  const Blob& links = blobs[blob];
  if (links.consumers.empty())
    return links.producer != kNone && layers[links.producer].type != Type::MemoryData;
  return std::any_of(links.consumers.begin(), links.consumers.end(), [&](LayerId reader) {
    const Layer& layer = layers[reader];
    return layer.type == Type::Noop && std::all_of(layer.tops.begin(), layer.tops.end(),
                                                   [&](BlobId top) { return blobs[top].consumers.empty(); });
  });
}

std::vector<BlobId> Model::outputs() const {
  std::vector<BlobId> result;
  for (BlobId blob = 0; blob < std::ssize(blobs); ++blob) {
    if (is_output(blob)) result.push_back(blob);
  }
  return result;
}

std::vector<bool> Model::constant_blobs() const {
  std::vector<bool> constant(blobs.size());
  for (const Layer& layer : layers) {
    const bool is_constant =
        layer.bottoms.empty()
            ? layer.type == Type::MemoryData
            : layer.type != Type::Custom && std::all_of(layer.bottoms.begin(), layer.bottoms.end(),
                                                        [&](BlobId b) { return constant[b]; });
    for (const BlobId top : layer.tops) constant[top] = is_constant;
  }
  return constant;
}

int Model::counted_layers() const {
  return static_cast<int>(std::count_if(layers.begin(), layers.end(), [](const Layer& layer) {
    return layer.type != Type::Input && layer.type != Type::Split && layer.type != Type::MemoryData;
  }));
}

std::int64_t Model::weight_bytes() const {
  std::int64_t bytes = 0;
  for (const Layer& layer : layers) bytes += layer.weight_bytes();
  return bytes;
}

Model assemble(std::string name, std::vector<Layer> layers, const std::vector<Blob>& blobs,
               bool has_weights) {
  Model model{.name = std::move(name), .layers = std::move(layers), .has_weights = has_weights};
  std::vector<BlobId> renumbered(blobs.size(), kNone);
  model.blobs.reserve(model.layers.size());
  const auto renumber = [&](BlobId& blob) -> Blob& {
    if (renumbered[blob] == kNone) {
      renumbered[blob] = static_cast<BlobId>(model.blobs.size());
      model.blobs.push_back({.name = blobs[blob].name});
    }
    blob = renumbered[blob];
    return model.blobs[blob];
  };
  for (LayerId id = 0; id < std::ssize(model.layers); ++id) {
    for (BlobId& bottom : model.layers[id].bottoms) renumber(bottom).consumers.push_back(id);
    for (BlobId& top : model.layers[id].tops) renumber(top).producer = id;
  }
  return model;
}

}  // namespace nnfold
