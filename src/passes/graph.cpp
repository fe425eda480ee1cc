#include "passes/graph.h"

#include <fmt/format.h>

#include <numeric>
#include <utility>

#include "base/limits.h"
#include "model/fp32_mask.h"

namespace nnfold {

std::string FreshNames::after(const std::string& name) {
  if (taken_.empty()) {
    for (const Blob& blob : original_.blobs) taken_.insert(blob.name);
  }
  if (made_.contains(name)) return name;
  std::size_t length = std::min(name.size(), limits::kNameBytes - 20);
  while (length > 0 && length < name.size() && (name[length] & 0xC0) == 0x80)
    --length;  // Not inside a UTF-8 character.
  const std::string stem = name.substr(0, length) + "_folded";
  std::string fresh = stem;
  for (int n = 2; taken_.contains(fresh) || made_.contains(fresh); ++n) fresh = fmt::format("{}{}", stem, n);
  made_.insert(fresh);
  return fresh;
}

Graph::Graph(Model model, ModelShapes shapes, const std::unordered_set<std::string>& pinned,
             FreshNames& names)
    : model_(std::move(model)),
      shapes_(std::move(shapes)),
      names_(names),
      pinned_(model_.blobs.size()),
      place_(model_.layers.size()) {
  std::iota(place_.begin(), place_.end(), 0);
  for (BlobId blob = 0; blob < std::ssize(model_.blobs); ++blob) {
    const bool is_output = model_.is_output(blob);
    outputs_ += is_output ? 1 : 0;
    pinned_[blob] = is_output || model_.is_input(blob) || pinned.contains(model_.blobs[blob].name);
  }
  for (const Layer& layer : model_.layers) {
    if (is_fp32_guard(model_, layer)) pinned_[layer.bottoms[0]] = pinned_[layer.tops[0]] = true;
  }
  // What ncnn makes of a misfit is unknown, so such a layer keeps exactly its input.
  for (const Propagation* propagation : {&shapes_.firm, &shapes_.nominal}) {
    for (const LayerId id : propagation->contradicted) {
      for (const BlobId bottom : model_.layers[id].bottoms) pinned_[bottom] = true;
      for (const BlobId top : model_.layers[id].tops) pinned_[top] = true;
    }
  }
}

Model Graph::finish() && {
  std::vector<LayerId> pending;
  for (LayerId id = 0; id < layer_slots(); ++id) {
    if (exists(id)) pending.push_back(id);
  }
  std::sort(pending.begin(), pending.end(), [&](LayerId a, LayerId b) { return place_[a] > place_[b]; });
  // In the order of their places, except that a layer is pulled in front of its first reader.
  std::vector<Layer> ordered;
  ordered.reserve(pending.size());
  while (!pending.empty()) {
    const LayerId id = pending.back();
    const std::size_t waiting = pending.size();
    for (const BlobId bottom : model_.layers[id].bottoms) {
      const LayerId source = model_.blobs[bottom].producer;
      if (source != kNone && exists(source)) pending.push_back(source);
    }
    if (pending.size() > waiting) continue;
    pending.pop_back();
    if (exists(id)) ordered.push_back(std::move(model_.layers[id]));
    place_[id] = kNone;
  }
  return assemble(model_.name, std::move(ordered), model_.blobs, model_.has_weights);
}

const Layer* Graph::producer(BlobId blob) const {
  return model_.is_input(blob) ? nullptr : &model_.layers[model_.blobs[blob].producer];
}

LayerId Graph::private_producer(BlobId blob) const {
  return is_private(blob) && producer(blob)->tops.size() == 1 ? model_.blobs[blob].producer : kNone;
}

const Layer* Graph::constant_behind(BlobId blob) const {
  for (; !pinned_[blob]; blob = producer(blob)->bottoms[0]) {
    const Layer* layer = producer(blob);
    if (layer->type == Type::MemoryData && !layer->tensors.empty() && layer->tensors[0].is_float())
      return layer;
    if (layer->type != Type::Split) break;
  }
  return nullptr;
}

bool Graph::are_siblings(BlobId a, BlobId b) const {
  return a == b ||
         (is_private(a) && is_private(b) && producer(a) == producer(b) && producer(a)->type == Type::Split);
}

bool Graph::is_guard(LayerId id) const { return is_fp32_guard(model_, model_.layers[id]); }

bool Graph::can_bypass(LayerId id) const {
  const BlobId bottom = model_.layers[id].bottoms[0], top = model_.layers[id].tops[0];
  if (!pinned_[top]) return true;
  if (!is_private(bottom)) return false;
  // The producer has to take the name. It must not become a final Noop or unread MemoryData, nor change the
  // order of the outputs.
  const Layer& source = *producer(bottom);
  return source.type != Type::Noop && source.type != Type::MemoryData &&
         (source.tops.size() == 1 || (outputs_ == 1 && model_.blobs[top].consumers.empty()));
}

void Graph::retype(LayerId id, Layer content) {
  Layer& layer = model_.layers[id];
  for (const int kept : {kShapeHintsId, kFeatureMaskId}) {
    if (const Param* param = layer.params.find(kept)) content.params.set(*param);
  }
  layer.type = content.type;
  layer.custom_type.clear();
  layer.params = std::move(content.params);
  layer.tensors = std::move(content.tensors);
}

void Graph::unlink(BlobId blob, LayerId reader) {
  std::vector<LayerId>& readers = model_.blobs[blob].consumers;
  readers.erase(std::find(readers.begin(), readers.end(), reader));
}

// For a bottom that another layer goes on reading in this one's place.
void Graph::hand_over(BlobId blob, LayerId reader) {
  unlink(blob, reader);
  std::vector<BlobId>& bottoms = model_.layers[reader].bottoms;
  bottoms.erase(std::find(bottoms.begin(), bottoms.end(), blob));
}

void Graph::set_bottoms(LayerId id, std::vector<BlobId> bottoms) {
  for (const BlobId bottom : bottoms) model_.blobs[bottom].consumers.push_back(id);
  bottoms.swap(model_.layers[id].bottoms);
  const std::vector<BlobId>& kept = model_.layers[id].bottoms;
  for (const BlobId old : bottoms) unlink(old, id);
  for (const BlobId old : bottoms) {
    if (std::find(kept.begin(), kept.end(), old) == kept.end()) release_unread(old);
  }
}

void Graph::release_unread(BlobId blob) {
  if (pinned_[blob] || !exists(model_.blobs[blob].producer)) return;
  const bool was_constant = constant_behind(blob) != nullptr;
  for (;;) {
    Blob& links = model_.blobs[blob];
    if (pinned_[blob] || !exists(links.producer)) return;
    Layer& source = model_.layers[links.producer];
    if (!links.consumers.empty()) break;
    if (source.type != Type::Split) return remove_unread(links.producer);
    std::erase(source.tops, blob);
    blob = source.bottoms[0];
    if (!source.tops.empty()) break;
    unlink(blob, links.producer);
    place_[links.producer] = kNone;
  }
  // What remains of a shared constant no longer reaches the layer that took its values.
  for (; was_constant; blob = producer(blob)->bottoms[0]) {
    rename(blob);
    if (producer(blob)->type != Type::Split) return;
  }
}

void Graph::remove_unread(LayerId id) {
  place_[id] = kNone;
  set_bottoms(id, {});
}

void Graph::inherit_mask(LayerId heir, LayerId from) {
  Params& params = model_.layers[heir].params;
  const int mask =
      params.integer(kFeatureMaskId) | (model_.layers[from].params.integer(kFeatureMaskId) & kNoFp16Mask);
  if (mask != params.integer(kFeatureMaskId)) params.set_integer(kFeatureMaskId, mask);
}

void Graph::absorb_next(LayerId into, LayerId last) {
  const BlobId top = model_.layers[last].tops[0];
  const BlobId old_top = std::exchange(model_.layers[into].tops[0], top);
  model_.blobs[top].producer = into;
  model_.blobs[old_top].producer = last;  // About to be gone, so that the release stops here.
  if (pinned_[top]) place_[into] = place_[last];
  inherit_mask(into, last);
  remove_unread(last);
}

void Graph::absorb_previous(LayerId previous, BlobId input) {
  const BlobId top = model_.layers[previous].tops[0];
  const LayerId reader = model_.blobs[top].consumers[0];
  std::vector<BlobId> bottoms = model_.layers[reader].bottoms;
  std::replace(bottoms.begin(), bottoms.end(), top, input);
  inherit_mask(reader, previous);
  hand_over(input, previous);
  set_bottoms(reader, std::move(bottoms));
}

// The top's name survives where it can, as the one that apps are likelier to know. A layer of several tops
// would overwrite it when it is fed.
void Graph::bypass(LayerId id) {
  const BlobId bottom = model_.layers[id].bottoms[0], top = model_.layers[id].tops[0];
  if (pinned_[top] || (private_producer(bottom) != kNone && producer(bottom)->type != Type::Noop)) {
    const LayerId source = model_.blobs[bottom].producer;
    std::vector<BlobId>& tops = model_.layers[source].tops;
    *std::find(tops.begin(), tops.end(), bottom) = top;
    model_.blobs[top].producer = source;
    model_.blobs[bottom].producer = id;
    if (pinned_[top] && tops.size() == 1) place_[source] = place_[id];
  } else {
    for (const LayerId reader : std::exchange(model_.blobs[top].consumers, {})) {
      std::vector<BlobId>& bottoms = model_.layers[reader].bottoms;
      *std::find(bottoms.begin(), bottoms.end(), top) = bottom;
      model_.blobs[bottom].consumers.push_back(reader);
    }
    hand_over(bottom, id);
  }
  remove_unread(id);
}

void Graph::share_top(LayerId original, LayerId duplicate) {
  const BlobId first = model_.layers[original].tops[0];
  const auto shared = static_cast<BlobId>(model_.blobs.size());
  model_.blobs.push_back({.name = names_.after(model_.blobs[first].name + "_shared"), .producer = original});
  pinned_.push_back(false);
  for (Propagation* propagation : {&shapes_.firm, &shapes_.nominal})
    propagation->blobs.push_back(propagation->blobs[first]);
  model_.layers[original].tops[0] = shared;
  model_.blobs[first].producer = duplicate;
  retype(duplicate, {.type = Type::Split});
  model_.layers[duplicate].tops.insert(model_.layers[duplicate].tops.begin(), first);
  set_bottoms(duplicate, {shared});
  // A Split overwrites a top that an app has fed.
  for (const BlobId top : model_.layers[duplicate].tops) rename(top);
}

}  // namespace nnfold
