// One description for all layers that compute gain * x + shift with one gain and one shift per channel.
#pragma once

#include "model/linear.h"
#include "passes/rule.h"

namespace nnfold {

struct Affine {
  // Of equal length: one value for the whole blob, or one per index along an axis.
  std::vector<double> gain{1}, shift{0};
  // The axes that describe it: both if it is uniform or the rank is 1.
  bool outermost = true, innermost = true;

  static Affine uniform(double gain, double shift) { return {{gain}, {shift}}; }

  [[nodiscard]] std::int64_t size() const { return std::ssize(gain); }
  [[nodiscard]] bool is_uniform() const { return size() == 1; }
  [[nodiscard]] bool runs_along(Along axis, std::int64_t channels) const {
    return is_uniform() || (size() == channels && (axis == Along::Outermost ? outermost : innermost));
  }
  [[nodiscard]] double gain_at(std::int64_t i) const { return gain[is_uniform() ? 0 : i]; }
  [[nodiscard]] double shift_at(std::int64_t i) const { return shift[is_uniform() ? 0 : i]; }
  [[nodiscard]] bool has_gain() const;
  [[nodiscard]] bool has_shift() const;
  [[nodiscard]] bool is_increasing() const;
  [[nodiscard]] bool is_finite() const;
  [[nodiscard]] bool suits_fp16() const;  // Every gain is within 2^-8 to 2^8.
  [[nodiscard]] Affine part(std::int64_t first, std::int64_t count) const;
  // Nothing if the two run along different axes.
  [[nodiscard]] std::optional<Affine> then(const Affine& next) const;
};

// The bottom that the layer may be affine in, or kNone. Reads no tensor.
BlobId affine_input(const Graph& graph, const Layer& layer);

struct AffineLayer {
  BlobId input = kNone;  // kNone: the layer is not affine, for `reason` if it nearly is.
  Affine affine;
  Reason reason = nullptr;

  explicit operator bool() const { return input != kNone; }
};

AffineLayer describe_affine(const Graph& graph, const Layer& layer);

// Whether layer(affine(x)) = affine(layer(x)), for the layer's first input.
bool commutes(const Graph& graph, const Layer& layer, const Affine& affine);
bool may_commute(const Layer& layer);  // With some affine function.

// An operand of a BinaryOp at the rank of `other`, a shape of the blob `other_blob`. Nothing if that depends
// on an extent that is unknown even at the declared size.
std::optional<Shape> operand_view(const Graph& graph, const Shape& operand, const Shape& other,
                                  BlobId other_blob);

}  // namespace nnfold
