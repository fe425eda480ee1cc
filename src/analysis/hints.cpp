#include "analysis/hints.h"

#include <unordered_map>

namespace nnfold {
namespace {

// One for each top, of rank 0 where there is none.
std::vector<Shape> read_hints(const Layer& layer) {
  const auto numbers = layer.params.integers(kShapeHintsId);
  std::vector<Shape> hints(layer.tops.size());
  const std::size_t length = hints.empty() ? 0 : numbers.size() / hints.size();
  for (std::size_t i = 0; (length == 4 || length == 5) && i < hints.size(); ++i) {
    const auto record = numbers.subspan(i * length, length);
    if (record[0] >= 1 && record[0] < std::ssize(record))
      hints[i] = Shape::of(record[0], record[1], record[2], record[3], record.back());
  }
  return hints;
}

// Older runtimes read only the form without a depth.
void write_hints(Layer& layer, const std::vector<Shape>& hints) {
  const bool with_depth =
      std::any_of(hints.begin(), hints.end(), [](const Shape& shape) { return shape.rank() == 4; });
  std::vector<std::int32_t> numbers;
  for (const Shape& shape : hints) {
    for (const Extent number : {Extent{shape.rank()}, shape.w(), shape.h(), shape.d(), shape.c()})
      numbers.push_back(static_cast<std::int32_t>(number));
    if (!with_depth) numbers.erase(numbers.end() - 2);
  }
  layer.params.set_integers(kShapeHintsId, numbers);
}

}  // namespace

void refresh_hints(Model& model, const ModelShapes& shapes, const Model& original, bool everywhere) {
  std::unordered_map<std::string_view, Shape> earlier;
  for (const Layer& layer : original.layers) {
    if (!layer.params.has(kShapeHintsId)) continue;
    const std::vector<Shape> hints = read_hints(layer);
    for (std::size_t i = 0; i < hints.size(); ++i)
      earlier.emplace(original.blobs[layer.tops[i]].name, hints[i]);
  }
  if (earlier.empty() && !everywhere) return;

  // Where no input size is declared, the old hints are all that is known. They hold while nothing contradicts
  // them.
  const auto fits = [&](BlobId blob, const Shape& hint) {
    const Shape* possible = shapes.nominal.blobs[blob].of_rank(hint.rank());
    return hint.complete() && possible != nullptr && possible->may_equal(hint);
  };
  bool trusted = true;
  for (BlobId blob = 0; blob < std::ssize(model.blobs); ++blob) {
    const auto found = earlier.find(model.blobs[blob].name);
    trusted = trusted && (found == earlier.end() || !found->second.complete() || fits(blob, found->second));
  }
  for (Layer& layer : model.layers) {
    bool wanted = everywhere || layer.params.has(kShapeHintsId);
    std::vector<Shape> hints;
    for (const BlobId top : layer.tops) {
      const auto found = earlier.find(model.blobs[top].name);
      wanted = wanted || (found != earlier.end() && found->second.complete());
      const Shape inferred = shapes.nominal.blobs[top].only();
      hints.push_back(inferred.complete()                 ? inferred
                      : found != earlier.end() && trusted ? found->second
                                                          : Shape());
    }
    if (!wanted || hints.empty() || (layer.params.has(kShapeHintsId) && hints == read_hints(layer))) continue;
    layer.params.erase(kShapeHintsId);
    if (std::all_of(hints.begin(), hints.end(), [](const Shape& shape) { return shape.complete(); }))
      write_hints(layer, hints);
  }
}

}  // namespace nnfold
