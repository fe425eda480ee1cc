#include "shape/model_shapes.h"

#include "base/error.h"
#include "shape/geometry.h"

namespace nnfold {
namespace {

std::string misfit(const Model& model, const Propagation& propagation, LayerId id) {
  const Layer& layer = model.layers[id];
  std::vector<std::string> shapes;
  for (const BlobId bottom : layer.bottoms) shapes.push_back(propagation.blobs[bottom].only().text());
  return fmt::format("{}: cannot take input of shape {}", model.place(layer), fmt::join(shapes, " and "));
}

// Marks the blobs that the given layers depend on.
std::vector<bool> upstream_of(const Model& model, const std::vector<LayerId>& layers) {
  std::vector<bool> upstream(model.blobs.size());
  for (const LayerId id : layers) {
    for (const BlobId bottom : model.layers[id].bottoms) upstream[bottom] = true;
  }
  for (auto layer = model.layers.rbegin(); layer != model.layers.rend(); ++layer) {
    if (std::none_of(layer->tops.begin(), layer->tops.end(), [&](BlobId top) { return upstream[top]; }))
      continue;
    for (const BlobId bottom : layer->bottoms) upstream[bottom] = true;
  }
  return upstream;
}

// The layers that fail with the given inputs and do not with `lenient`'s.
std::vector<LayerId> contradicted_by_inputs(const Propagation& strict, const Propagation& lenient) {
  std::vector<LayerId> layers;
  std::set_difference(strict.contradicted.begin(), strict.contradicted.end(), lenient.contradicted.begin(),
                      lenient.contradicted.end(), std::back_inserter(layers));
  return layers;
}

// ncnn runs some misfits on part of their input, and public models have those. A wrong channel count it
// cannot run.
bool is_fatal(const Model& model, const Propagation& propagation, LayerId id) {
  const Layer& layer = model.layers[id];
  return !layer.tensors.empty() &&
         (layer.type != Type::InnerProduct || propagation.blobs[layer.bottoms[0]].has_rank(1));
}

void resolve_contradictions(const Model& model, const InputShapes& stated, ModelShapes& shapes) {
  const Propagation unconstrained = propagate(model, {});
  for (const LayerId& id : unconstrained.contradicted) {
    const std::string message = misfit(model, unconstrained, id);
    if (is_fatal(model, unconstrained, id)) fail("{}; the model's sizes contradict each other", message);
    if (&id == unconstrained.contradicted.data())
      shapes.notes.push_back(message + "; shapes after it count as unknown");
  }
  const Propagation as_stated = propagate(model, stated);
  if (const auto layers = contradicted_by_inputs(as_stated, unconstrained); !layers.empty()) {
    const std::string message =
        misfit(model, as_stated, layers[0]) + ", which follows from the input shapes that were given";
    if (!model.layers[layers[0]].tensors.empty()) throw Error(message);
    shapes.notes.push_back(message);
  }
  for (bool dropped = true; dropped;) {
    const auto layers = contradicted_by_inputs(shapes.nominal, unconstrained);
    const std::vector<bool> upstream = upstream_of(model, layers);
    dropped = std::erase_if(shapes.inputs, [&](const auto& input) {
                if (!upstream[input.first] || stated.contains(input.first)) return false;
                shapes.distrusted.insert(model.blobs[input.first].name);
                shapes.notes.push_back(fmt::format(
                    "the declared shape {} of '{}' counts as unknown, because {}", input.second.text(),
                    model.blobs[input.first].name, misfit(model, shapes.nominal, layers[0])));
                return true;
              }) > 0;
    if (dropped) shapes.nominal = propagate(model, shapes.inputs);
  }
}

Shape firm_part(const Shape& shape) {
  return Shape::filled(shape.rank(), 0).with(0, shape.rank() >= 3 ? shape[0] : 0);
}

// A complete shape with `size` for unknown extents. Images are likelier than sequences, and those than
// vectors.
Shape completed(const Possible& possible, Extent size) {
  for (const int rank : {3, 2, 1, 4}) {
    const Shape* found = possible.of_rank(rank);
    if (found == nullptr) continue;
    Shape shape = *found;
    for (int i = 0; i < rank; ++i) {
      if (!known(shape[i])) shape.set(i, i == 0 && rank >= 3 ? 3 : size);
    }
    return shape;
  }
  return {};
}

}  // namespace

ModelShapes infer_model_shapes(const Model& model, const StatedShapes& stated,
                               const std::set<std::string>& distrusted) {
  ModelShapes shapes;
  for (const auto& [name, shape] : stated) {
    const BlobId blob = model.blob_for_option(name, "--shape");
    if (!model.is_input(blob))
      fail("{}: '{}' is no input, so it cannot be given a shape or values", model.name, name);
    shapes.inputs[blob] = shape;
  }
  const InputShapes stated_inputs = shapes.inputs;
  for (const Layer& layer : model.layers) {
    if (layer.type == Type::Input && declared_shape(layer).rank() > 0)
      shapes.inputs.try_emplace(layer.tops[0], declared_shape(layer));
  }
  std::erase_if(shapes.inputs,
                [&](const auto& input) { return distrusted.contains(model.blobs[input.first].name); });
  shapes.distrusted = distrusted;
  shapes.nominal = propagate(model, shapes.inputs);
  if (!shapes.nominal.contradicted.empty()) resolve_contradictions(model, stated_inputs, shapes);

  InputShapes firm_inputs;
  for (const auto& [blob, shape] : shapes.inputs) firm_inputs[blob] = firm_part(shape);
  shapes.firm = firm_inputs.empty() ? shapes.nominal : propagate(model, firm_inputs, &shapes.nominal);
  return shapes;
}

bool is_cache_input(const Model& model, BlobId blob) {
  const std::vector<LayerId>& readers = model.blobs[blob].consumers;
  if (readers.size() != 1 || model.layers[readers[0]].type != Type::SDPA) return false;
  const Layer& layer = model.layers[readers[0]];
  const auto at = attention_bottoms(layer);
  return at && at->cache != kNone &&
         (layer.bottoms[at->cache] == blob || layer.bottoms[at->cache + 1] == blob);
}

std::optional<InputShapes> plausible_inputs(const Model& model, const ModelShapes& shapes) {
  std::vector<BlobId> inputs = model.inputs();
  std::erase_if(inputs,
                [&](BlobId input) { return !shapes.inputs.contains(input) && is_cache_input(model, input); });
  if (std::all_of(inputs.begin(), inputs.end(),
                  [&](BlobId input) { return shapes.nominal.blobs[input].only().complete(); })) {
    InputShapes declared;
    for (const BlobId input : inputs) declared[input] = shapes.nominal.blobs[input].only();
    return declared;
  }
  for (const Extent size :
       {64, 112, 96, 48, 24, 80, 128, 224, 227, 256, 300, 320, 384, 416, 512, 608, 640, 32, 28, 12, 1}) {
    InputShapes guess;
    for (const BlobId input : inputs) guess[input] = completed(shapes.nominal.blobs[input], size);
    if (propagate(model, guess).contradicted == shapes.nominal.contradicted) return guess;
  }
  return std::nullopt;
}

}  // namespace nnfold
