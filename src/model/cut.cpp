#include "model/cut.h"

#include <algorithm>

#include "base/error.h"
#include "model/name_index.h"

namespace nnfold {
namespace {

// `is_fed` and `is_forced` say which blobs become inputs and which layers stay even if nothing needs them.
template <class IsFed, class IsForced>
Model extract(const Model& model, std::vector<bool> needed, IsFed is_fed, IsForced is_forced,
              const InputDeclaration& declare) {
  std::vector<Blob> blobs = model.blobs;
  std::vector<Layer> layers;
  for (LayerId id = static_cast<LayerId>(model.layers.size()) - 1; id >= 0; --id) {
    Layer layer = model.layers[id];
    std::vector<Layer> inputs;
    for (BlobId& top : layer.tops) {
      if (!needed[top] || !is_fed(top) || layer.type == Type::Input) continue;
      inputs.push_back({.type = Type::Input,
                        .name = blobs[top].name + "_input",
                        .tops = {top},
                        .params = declare(top),
                        .line = layer.line});
      blobs.push_back({.name = blobs[top].name + "_unused"});
      top = static_cast<BlobId>(blobs.size() - 1);
      needed.push_back(false);
    }
    layers.insert(layers.end(), inputs.rbegin(), inputs.rend());
    if (!is_forced(id) &&
        std::none_of(layer.tops.begin(), layer.tops.end(), [&](BlobId top) { return needed[top]; }))
      continue;
    if (layer.type == Type::Split && !is_forced(id) &&
        std::erase_if(layer.tops, [&](BlobId top) { return !needed[top]; }) > 0)
      layer.params.erase(kShapeHintsId);
    for (const BlobId bottom : layer.bottoms) needed[bottom] = true;
    layers.push_back(std::move(layer));
  }
  std::reverse(layers.begin(), layers.end());
  Model part = assemble(model.name, std::move(layers), blobs, model.has_weights);
  if (part.layers.empty()) fail("{}: the cut leaves no layer", model.name);
  NameIndex names;
  for (BlobId blob = 0; blob < std::ssize(part.blobs); ++blob) {
    if (!names.add(part.blobs[blob].name, blob)) part.shadowed_blobs.push_back(blob);
  }
  part.notes = model.notes;
  return part;
}

}  // namespace

Model cut_at_blobs(const Model& model, const std::vector<BlobId>& from, std::vector<BlobId> to,
                   const InputDeclaration& declare) {
  if (to.empty()) {
    std::vector<bool> downstream(model.blobs.size());
    for (const BlobId blob : from) downstream[blob] = true;
    for (const Layer& layer : model.layers) {
      if (std::none_of(layer.bottoms.begin(), layer.bottoms.end(), [&](BlobId b) { return downstream[b]; }))
        continue;
      for (const BlobId top : layer.tops) downstream[top] = true;
    }
    to = model.outputs();
    std::erase_if(to, [&](BlobId output) { return !downstream[output]; });
  }
  std::vector<bool> needed(model.blobs.size());
  for (const BlobId blob : to) needed[blob] = true;
  const auto is_fed = [&](BlobId blob) { return std::find(from.begin(), from.end(), blob) != from.end(); };
  Model part = extract(
      model, needed, is_fed, [](LayerId) { return false; }, declare);
  for (const BlobId blob : from) {
    if (!part.find_blob(model.blobs[blob].name))
      fail("{}: nothing after the cut depends on '{}'", model.name, model.blobs[blob].name);
  }
  return part;
}

Model cut_at_layers(const Model& model, LayerId first, LayerId last, const InputDeclaration& declare) {
  const std::vector<bool> constant = model.constant_blobs();
  return extract(
      model, std::vector<bool>(model.blobs.size()),
      [&](BlobId blob) { return model.blobs[blob].producer < first && !constant[blob]; },
      [&](LayerId id) { return id >= first && id <= last; }, declare);
}

}  // namespace nnfold
