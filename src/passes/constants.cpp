// A layer whose inputs are all constants becomes a constant, unless that makes the file larger.
#include <cmath>

#include "exec/run_layer.h"
#include "kernels/dispatch.h"
#include "model/activation.h"
#include "model/binary_op.h"
#include "passes/affine.h"
#include "passes/portable_math.h"
#include "passes/reshapes.h"
#include "shape/geometry.h"

namespace nnfold {
namespace {

constexpr std::int64_t kMostConstantValues = 1 << 21;  // They are held in memory.
constexpr std::int64_t kFreeGrowth = 256;              // Values that a layer's removal is worth.
constexpr double kNotComputed = std::numeric_limits<double>::quiet_NaN();

// The executor may do these: they involve no arithmetic.
bool only_moves(const Layer& layer) {
  constexpr std::array kMovers{Type::Permute, Type::Concat, Type::Crop, Type::Tile, Type::Padding};
  return is_reshape(layer) || std::find(kMovers.begin(), kMovers.end(), layer.type) != kMovers.end();
}

double unary_value(int code, double x) {
  switch (code) {
    case UnaryOp::Abs: return std::fabs(x);
    case UnaryOp::Negate: return -x;
    case UnaryOp::Floor: return std::floor(x);
    case UnaryOp::Ceil: return std::ceil(x);
    case UnaryOp::Square: return x * x;
    case UnaryOp::Sqrt: return std::sqrt(x);
    case UnaryOp::Rsqrt: return 1 / std::sqrt(x);
    case UnaryOp::Exp: return portable::exp(x);
    case UnaryOp::Log: return portable::log(x);
    case UnaryOp::Reciprocal: return 1 / x;
    case UnaryOp::Tanh: return portable::tanh(x);
    default: return kNotComputed;
  }
}

double pointwise_value(const Layer& layer, double x) {
  const Params& p = layer.params;
  switch (layer.type) {
    case Type::UnaryOp: return unary_value(p.integer(UnaryOp::kCodeId), x);
    case Type::AbsVal: return std::fabs(x);
    case Type::ReLU: return x < 0 ? x * p.real(0) : x;
    case Type::Clip:
      return std::min<double>(std::max<double>(x, standalone_activation(layer)->first),
                              standalone_activation(layer)->second);
    case Type::Sigmoid: return 1 / (1 + portable::exp(-x));
    case Type::Swish: return x / (1 + portable::exp(-x));
    case Type::TanH: return portable::tanh(x);
    default: return kNotComputed;
  }
}

double binary_value(BinaryOp::Code code, double a, double b) {
  switch (code) {
    case BinaryOp::Add: return a + b;
    case BinaryOp::Sub: return a - b;
    case BinaryOp::Mul: return a * b;
    case BinaryOp::Div: return a / b;
    case BinaryOp::Max: return std::max(a, b);
    case BinaryOp::Min: return std::min(a, b);
    case BinaryOp::Pow: return portable::exp(b * portable::log(a));
    default: return kNotComputed;
  }
}

// The element of an operand that meets element `index` of the result.
float broadcast_element(const Array& operand, const Shape& view, const Shape& result, std::int64_t index) {
  std::int64_t at = 0;
  for (int axis = 0; axis < result.rank(); ++axis)
    at = at * view[axis] + index / result.count(axis + 1, result.rank()) % view[axis];
  return operand[at];
}

Array evaluate(const Graph& graph, const Layer& layer, std::vector<Array> inputs, const Shape& shape) {
  if (only_moves(layer)) return run_layer(layer, inputs, {kernels::supported().back(), 1})[0];
  Array result(shape);
  if (layer.type == Type::BinaryOp) {
    const BinaryOp binary(layer.params);
    if (binary.with_scalar) inputs = {inputs[0], Array(Shape{1}, binary.scalar)};
    const Array &a = inputs[binary.swapped ? 1 : 0], &b = inputs[binary.swapped ? 0 : 1];
    const Shape view_a = broadcast_view(a.shape(), b.shape()), view_b = broadcast_view(b.shape(), a.shape());
    for (std::int64_t i = 0; i < result.size(); ++i) {
      result[i] = static_cast<float>(binary_value(binary.code, broadcast_element(a, view_a, shape, i),
                                                  broadcast_element(b, view_b, shape, i)));
    }
    return result;
  }
  const AffineLayer described = describe_affine(graph, layer);
  for (std::int64_t i = 0; i < result.size(); ++i) {
    const std::int64_t channel = i / (result.size() / shape[0]);
    const double x = inputs[0][i];
    result[i] = static_cast<float>(described ? described.affine.gain_at(channel) * x +
                                                   described.affine.shift_at(channel)
                                             : pointwise_value(layer, x));
  }
  return result;
}

Layer memory_data(const Array& array) {
  Layer layer{.type = Type::MemoryData,
              .tensors = {Tensor::of({array.values().begin(), array.values().end()})}};
  declare_shape(layer.params, array.shape());
  return layer;
}

// Subnormals and NaNs may be integers, as Embed and Crop read them; writing would change their bits.
bool is_ordinary(const Array& array) {
  return std::all_of(array.values().begin(), array.values().end(),
                     [](float x) { return x == 0 || std::isnormal(x); });
}

}  // namespace

Match fold_constants(const Graph& graph, LayerId id) {
  const Layer& layer = graph[id];
  if (layer.bottoms.empty() || layer.tops.size() != 1 || graph.blob(layer.tops[0]).consumers.empty())
    return {};
  if (!std::all_of(layer.bottoms.begin(), layer.bottoms.end(),
                   [&](BlobId b) { return graph.constant_behind(b) != nullptr; }))
    return {};
  if (!only_moves(layer) && layer.type != Type::BinaryOp && !type_info(layer.type).pointwise &&
      affine_input(graph, layer) == kNone)
    return {};
  const Shape shape = graph.shapes(layer.tops[0]).only();
  if (!shape.complete() || shape.count() > kMostConstantValues) return {};

  std::vector<Array> inputs;
  std::int64_t freed = 0;
  for (const BlobId bottom : layer.bottoms) {
    const Layer& constant = *graph.constant_behind(bottom);
    if (constant.tensors[0].count > kMostConstantValues) return {};
    inputs.emplace_back(declared_shape(constant));
    constant.tensors[0].read(0, inputs.back().size(), inputs.back().data(), *kernels::supported().back());
    if (graph.is_private(bottom) && graph.producer(bottom) == &constant)
      freed += constant.tensors[0].file_bytes() / 4;
  }
  if (shape.count() > freed + kFreeGrowth) return reason::kBloats;
  const Array result = evaluate(graph, layer, inputs, shape);
  if (!std::all_of(inputs.begin(), inputs.end(), is_ordinary) || !is_ordinary(result)) return {};
  return {{id}, [=](Graph& g) {
            g.retype(id, memory_data(result));
            g.set_bottoms(id, {});
          }};
}

}  // namespace nnfold
