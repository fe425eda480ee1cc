#include "passes/affine.h"

#include <cmath>

#include "model/binary_op.h"
#include "passes/reshapes.h"
#include "shape/geometry.h"

namespace nnfold {
namespace {

template <class Predicate>
bool all_are(const std::vector<double>& values, Predicate predicate) {
  return std::all_of(values.begin(), values.end(), predicate);
}

Affine batch_norm_affine(const Layer& layer) {
  Affine affine{layer.tensors[0].values(), layer.tensors[3].values()};
  const std::vector<float> mean = layer.tensors[1].floats(), variance = layer.tensors[2].floats();
  const float epsilon = layer.params.real(1);
  for (std::size_t c = 0; c < mean.size(); ++c) {
    const float spread = variance[c] + epsilon;  // In float, as in ncnn: that decides whether it is zero.
    affine.gain[c] /= spread == 0 ? 0.0001F : std::sqrt(static_cast<double>(spread));
    affine.shift[c] -= affine.gain[c] * mean[c];
  }
  return affine;
}

AffineLayer along_outermost(const Graph& graph, BlobId input, Affine affine) {
  for (const Shape& shape : graph.shapes(input)) {
    // Surplus values, which ncnn never reads.
    if (known(shape[0]) && shape[0] != affine.size())
      return {.reason = graph.shapes(input).size() > 1 ? reason::kNeedsShape : reason::kOtherAxis};
    affine.innermost = affine.innermost && (shape.rank() == 1 || affine.is_uniform());
  }
  return {input, std::move(affine)};
}

// Below rank 3, ncnn adds the first value everywhere.
AffineLayer describe_bias(const Graph& graph, const Layer& layer) {
  const BlobId input = layer.bottoms[0];
  const std::vector<double> bias = layer.tensors[0].values();
  const Possible& shapes = graph.shapes(input);
  const auto flat =
      std::count_if(shapes.begin(), shapes.end(), [](const Shape& shape) { return shape.rank() < 3; });
  if (flat == shapes.size()) return {input, Affine::uniform(1, bias[0])};
  if (flat > 0) return {.reason = reason::kNeedsShape};
  return along_outermost(graph, input, {std::vector<double>(bias.size(), 1), bias});
}

Affine binary_affine(BinaryOp::Code code, bool constant_first, std::vector<double> values) {
  const std::size_t count = values.size();
  if (code == BinaryOp::Mul || code == BinaryOp::Div) {
    for (double& value : values) value = code == BinaryOp::Div ? 1 / value : value;
    return {std::move(values), std::vector<double>(count)};
  }
  const bool subtracts = code == BinaryOp::Sub;
  for (double& value : values) value = subtracts && !constant_first ? -value : value;
  return {std::vector<double>(count, subtracts && constant_first ? -1 : 1), std::move(values)};
}

AffineLayer describe_binary(const Graph& graph, const Layer& layer, BlobId input) {
  const BinaryOp binary(layer.params);
  const bool constant_first = binary.swapped != (input != layer.bottoms[0]);
  if (binary.with_scalar) return {input, binary_affine(binary.code, constant_first, {binary.scalar})};

  const Layer& constant = *graph.constant_behind(layer.bottoms[input == layer.bottoms[0] ? 1 : 0]);
  const Shape operand = declared_shape(constant);
  const std::int64_t count = operand.count();
  if (count != operand[0] && count != operand.w()) return {};
  const Possible& shapes = graph.shapes(input);
  const Reason misfit = shapes.size() > 1 ? reason::kNeedsShape : reason::kChangesShape;
  bool outermost = true, innermost = true;
  for (const Shape& shape : shapes) {
    if (operand.rank() > shape.rank()) return {.reason = misfit};
    const auto view = operand_view(graph, operand, shape, input);
    if (!view) return {.reason = reason::kNeedsShape};
    if (count == 1) continue;
    outermost = outermost && (*view)[0] == count;
    innermost = innermost && view->w() == count;
    if (!outermost && !innermost)
      return {.reason = shapes.size() > 1 ? reason::kNeedsShape : reason::kOtherAxis};
    const int axis = outermost ? 0 : shape.rank() - 1;
    const Shape declared = graph.declared_shape(input);
    const Extent extent =
        known(shape[axis]) || declared.rank() != shape.rank() ? shape[axis] : declared[axis];
    if (extent != count) return {.reason = known(extent) ? misfit : reason::kNeedsShape};
  }
  AffineLayer result{input, binary_affine(binary.code, constant_first, constant.tensors[0].values())};
  result.affine.outermost = outermost;
  result.affine.innermost = innermost;
  return result;
}

AffineLayer describe_any(const Graph& graph, const Layer& layer, BlobId input) {
  const Params& p = layer.params;
  switch (layer.type) {
    case Type::BatchNorm: return along_outermost(graph, input, batch_norm_affine(layer));
    case Type::Scale:
      return along_outermost(
          graph, input,
          {layer.tensors[0].values(),
           p.flag(1) ? layer.tensors[1].values() : std::vector<double>(layer.tensors[0].count)});
    case Type::Bias: return describe_bias(graph, layer);
    case Type::Dropout: return {input, Affine::uniform(p.real(0, 1), 0)};
    case Type::Power: return {input, Affine::uniform(p.real(1, 1), p.real(2))};
    case Type::UnaryOp: return {input, Affine::uniform(-1, 0)};
    default: return describe_binary(graph, layer, input);
  }
}

BlobId binary_input(const Graph& graph, const Layer& layer) {
  const BinaryOp binary(layer.params);
  if (binary.code > BinaryOp::Div || layer.bottoms.size() != (binary.with_scalar ? 1U : 2U)) return kNone;
  const int position = binary.with_scalar || graph.constant_behind(layer.bottoms[1]) != nullptr ? 0 : 1;
  if (position == 1 && graph.constant_behind(layer.bottoms[0]) == nullptr) return kNone;
  const bool is_divisor = binary.code == BinaryOp::Div && binary.swapped != (position == 1);
  const bool twice = layer.bottoms.size() == 2 && layer.bottoms[0] == layer.bottoms[1];
  return is_divisor || twice ? kNone : layer.bottoms[position];
}

}  // namespace

// As floats, since that is what a layer would hold.
bool Affine::has_gain() const {
  return !all_are(gain, [](double g) { return static_cast<float>(g) == 1; });
}
bool Affine::has_shift() const {
  return !all_are(shift, [](double s) { return s == 0; });
}
bool Affine::is_increasing() const {
  return all_are(gain, [](double g) { return g > 0; });
}
bool Affine::is_finite() const {
  const auto moderate = [](double value) { return std::fabs(value) <= 0x1p64; };
  return all_are(gain, moderate) && all_are(shift, moderate);
}
bool Affine::suits_fp16() const {
  return all_are(gain, [](double g) { return std::fabs(g) >= 0x1p-8 && std::fabs(g) <= 0x1p8; });
}

Affine Affine::part(std::int64_t first, std::int64_t count) const {
  if (is_uniform()) return *this;
  return {{gain.begin() + first, gain.begin() + first + count},
          {shift.begin() + first, shift.begin() + first + count},
          outermost || count == 1,
          innermost || count == 1};
}

std::optional<Affine> Affine::then(const Affine& next) const {
  const std::int64_t count = std::max(size(), next.size());
  Affine both{std::vector<double>(count), std::vector<double>(count), outermost && next.outermost,
              innermost && next.innermost};
  if ((!both.outermost && !both.innermost) || (size() != next.size() && !is_uniform() && !next.is_uniform()))
    return std::nullopt;
  for (std::int64_t i = 0; i < count; ++i) {
    both.gain[i] = next.gain_at(i) * gain_at(i);
    both.shift[i] = next.gain_at(i) * shift_at(i) + next.shift_at(i);
  }
  return both;
}

BlobId affine_input(const Graph& graph, const Layer& layer) {
  switch (layer.type) {
    case Type::BatchNorm:
    case Type::Bias:
    case Type::Dropout: return layer.bottoms[0];
    case Type::Scale: return layer.tensors.empty() || layer.bottoms.size() > 1 ? kNone : layer.bottoms[0];
    case Type::Power: return layer.params.real(0, 1) == 1 ? layer.bottoms[0] : kNone;
    case Type::UnaryOp:
      return layer.params.integer(UnaryOp::kCodeId) == UnaryOp::Negate ? layer.bottoms[0] : kNone;
    case Type::BinaryOp: return binary_input(graph, layer);
    default: return kNone;
  }
}

AffineLayer describe_affine(const Graph& graph, const Layer& layer) {
  const BlobId input = affine_input(graph, layer);
  if (input == kNone) return {};
  AffineLayer described = describe_any(graph, layer, input);
  return described.affine.is_finite() ? std::move(described) : AffineLayer{.reason = reason::kNotFinite};
}

bool may_commute(const Layer& layer) {
  return is_reshape(layer) || layer.type == Type::Permute || layer.type == Type::ReLU ||
         layer.type == Type::PReLU || layer.type == Type::Interp || Pooling::is_type(layer.type);
}

bool commutes(const Graph& graph, const Layer& layer, const Affine& affine) {
  if (layer.type == Type::ReLU || layer.type == Type::PReLU)
    return affine.is_increasing() && !affine.has_shift();
  if (is_reshape(layer) || layer.type == Type::Permute) return affine.is_uniform();
  if (!may_commute(layer) || !affine.outermost) return false;
  if (layer.type == Type::Interp) return layer.params.integer(0) == 1 || layer.params.integer(0) == 2;
  const Pooling pooling(layer);
  if (!graph.shapes(layer.bottoms[0]).has_rank(pooling.window.dimensions + 1) ||
      pools_too_little(layer, graph.declared_shape(layer.bottoms[0])))
    return false;
  if (pooling.average) return !affine.has_shift() || !pooling.padding_shows();
  return layer.params.integer(0) == 0 && affine.is_increasing() && !pooling.padding_shows();
}

std::optional<Shape> operand_view(const Graph& graph, const Shape& operand, const Shape& other,
                                  BlobId other_blob) {
  if (operand.rank() != 1 || other.rank() == 1 || operand[0] == 1)
    return broadcast_view(operand, other.rank(), true);
  const Shape declared = graph.declared_shape(other_blob);
  const Extent outer = known(other[0]) || declared.rank() != other.rank() ? other[0] : declared[0];
  if (!known(outer) || !known(operand[0])) return std::nullopt;
  return broadcast_view(operand, other.rank(), outer == operand[0]);
}

}  // namespace nnfold
