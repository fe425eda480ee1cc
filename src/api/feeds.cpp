#include "api/feeds.h"

#include <cmath>

#include "base/random.h"

namespace nnfold {
namespace {

// Embed reads its input's bits as integers. Returns its number of words, or 0.
int embedded_words(const Model& model, BlobId blob) {
  std::vector copies{blob};
  for (std::size_t i = 0; i < copies.size(); ++i) {
    for (const LayerId reader : model.blobs[copies[i]].consumers) {
      const Layer& layer = model.layers[reader];
      if (layer.type == Type::Embed) return layer.params.integer(1);
      if (layer.type == Type::Split) copies.insert(copies.end(), layer.tops.begin(), layer.tops.end());
    }
  }
  return 0;
}

void store_as_integers(const Array& array) {
  // A subnormal is an index that already has ncnn's form.
  for (float& x : array.values())
    x = std::isnormal(x) ? std::bit_cast<float>(static_cast<std::int32_t>(std::clamp(x, -1e9F, 1e9F))) : x;
}

}  // namespace

Shape input_shape(const std::string& path, std::vector<std::int64_t> extents, const Possible& possible) {
  if (extents.empty()) extents = {1};
  const auto fits = [&] {
    return extents.size() <= Shape::kMostAxes &&
           possible.of_rank(static_cast<int>(extents.size())) != nullptr;
  };
  if (extents.size() > 1 && extents[0] == 1 &&
      (!fits() || (extents.size() == Shape::kMostAxes && possible.size() > 1)))
    extents.erase(extents.begin());
  if (extents.size() > Shape::kMostAxes)
    fail("{}: has {} axes; ncnn takes 4, after a batch axis of 1", path, extents.size());
  std::reverse(extents.begin(), extents.end());
  return Shape::innermost_first(extents);
}

Array as_array(const NpyArray& npy, const Shape& expected) {
  std::vector<Extent> theirs, ours;
  std::copy_if(npy.shape.begin(), npy.shape.end(), std::back_inserter(theirs),
               [](Extent e) { return e != 1; });
  for (int axis = 0; axis < expected.rank(); ++axis) {
    if (expected[axis] != 1) ours.push_back(expected[axis]);
  }
  const std::vector<Extent> reversed(npy.shape.rbegin(), npy.shape.rend());
  const bool has_own_shape = !reversed.empty() && reversed.size() <= Shape::kMostAxes;
  Array array(theirs == ours  ? expected
              : has_own_shape ? Shape::innermost_first(reversed)
                              : Shape{std::ssize(npy.values)});
  std::copy(npy.values.begin(), npy.values.end(), array.data());
  return array;
}

const BlobValues& Feeds::required(const Model& model) const {
  if (values) return *values;
  std::vector<std::string> names;
  for (const BlobId input : model.inputs()) {
    if (!shapes.nominal.blobs[input].only().complete()) names.push_back(model.blobs[input].name);
  }
  fail("{}: the shape of '{}' is unknown; give it with --shape or --input", model.name,
       fmt::join(names, "', '"));
}

Feeds make_feeds(const Call& call, const Model& model, const std::map<std::string, std::string>& files,
                 const InputOptions& options) {
  if (!(options.range_low <= options.range_high) || !std::isfinite(options.range_high - options.range_low))
    fail("the range has to be LOW,HIGH with LOW not above HIGH");
  Feeds feeds{infer_model_shapes(model, call.shapes)};
  BlobValues values;
  StatedShapes stated = call.shapes;
  for (const auto& [name, path] : files) {
    const BlobId blob = model.blob_for_option(name, "--input");
    const NpyArray npy = read_npy(open_bytes(path));
    const Shape& shape =
        stated.try_emplace(name, input_shape(path, npy.shape, feeds.shapes.nominal.blobs[blob]))
            .first->second;
    values[blob] = as_array(npy, shape);
    if (values[blob].shape() != shape)
      fail("{}: has the shape {}, but --shape says {}", path, values[blob].shape().text(), shape.text());
    if (embedded_words(model, blob) > 0) store_as_integers(values[blob]);
  }
  if (!files.empty()) feeds.shapes = infer_model_shapes(model, stated);
  const auto shapes = plausible_inputs(model, feeds.shapes);
  if (!shapes) return feeds;

  for (const BlobId blob : model.inputs()) {
    const std::string& name = model.blobs[blob].name;
    if (!shapes->contains(blob)) {
      values[blob] = Array();
      continue;
    }
    const Shape& shape = shapes->at(blob);
    const int words = embedded_words(model, blob);
    const std::array<float, 2> range = words > 0 ? std::array{0.0F, static_cast<float>(words - 1)}
                                                 : std::array{options.range_low, options.range_high};
    const bool guessed = !feeds.shapes.nominal.blobs[blob].only().complete();
    feeds.inputs.push_back({name, shape, values.contains(blob) ? files.at(name) : "", range, guessed});
    if (values.contains(blob)) continue;
    values[blob] = Array::random(shape, mix_seed(options.seed, name), range[0], range[1]);
    if (words > 0) store_as_integers(values[blob]);
  }
  feeds.values = std::move(values);
  return feeds;
}

}  // namespace nnfold
