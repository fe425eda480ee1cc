// Carries shapes through a whole graph.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/model.h"
#include "shape/rules.h"

namespace nnfold {

// The shapes that a blob may have: at most one for each rank.
class Possible {
 public:
  Possible() = default;
  explicit Possible(const Shape& shape) { add(shape); }
  static Possible anything();

  void add(const Shape& shape);  // Extents that differ from those of the same rank become unknown.
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] const Shape* begin() const { return shapes_.data(); }
  [[nodiscard]] const Shape* end() const { return shapes_.data() + size_; }
  Shape* begin() { return shapes_.data(); }
  Shape* end() { return shapes_.data() + size_; }
  [[nodiscard]] const Shape* of_rank(int rank) const;
  // Rank 0 unless there is exactly one.
  [[nodiscard]] Shape only() const { return size_ == 1 ? shapes_[0] : Shape(); }
  [[nodiscard]] bool has_rank(int rank) const { return only().rank() == rank; }

 private:
  std::array<Shape, Shape::kMostAxes> shapes_;
  int size_ = 0;
};

struct Propagation {
  std::vector<Possible> blobs;
  // Per layer: the coincidences, where known extents settled them all.
  std::vector<std::optional<std::uint32_t>> settled;
  // Layers that fit no shape of their bottoms. Their tops count as anything.
  std::vector<LayerId> contradicted;
  Extent last_symbol = 0;
};

using InputShapes = std::map<BlobId, Shape>;

// Inputs that are not listed may be anything. Where extents are unknown, `precedent` settles coincidences.
Propagation propagate(const Model& model, const InputShapes& inputs, const Propagation* precedent = nullptr);

}  // namespace nnfold
