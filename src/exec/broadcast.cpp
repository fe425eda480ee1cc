// The layers that combine blobs element by element.
#include <cmath>

#include "exec/op.h"
#include "model/binary_op.h"

namespace nnfold {
namespace {

// Per axis of the result, how far a step moves in this operand.
std::array<std::int64_t, 4> broadcast_steps(const Shape& view) {
  std::array<std::int64_t, 4> steps{};
  for (int i = 0; i < view.rank(); ++i) steps[i] = view[i] == 1 ? 0 : view.count(i + 1, view.rank());
  return steps;
}

template <class Function>
void combine(Op& op, const Array& a, const Array& b, Function function) {
  const Array y = op.output();
  const Shape& shape = y.shape();
  const Shape view_a = broadcast_view(a.shape(), b.shape());
  const Shape view_b = broadcast_view(b.shape(), a.shape());
  const auto steps_a = broadcast_steps(view_a);
  const auto steps_b = broadcast_steps(view_b);
  // The innermost axes along which both operands behave as they do along w make one run.
  const int last = shape.rank() - 1;
  int split = last;
  while (split > 0 && (steps_a[split - 1] == 0) == (steps_a[last] == 0) &&
         (steps_b[split - 1] == 0) == (steps_b[last] == 0) && (split > 1 || y.size() < 4096)) {
    --split;
  }
  const std::int64_t run = shape.count(split, shape.rank());
  op.spread(y.size() / run, run, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const float* left = a.data();
      const float* right = b.data();
      std::int64_t rest = row;
      for (int axis = split - 1; axis >= 0; rest /= shape[axis--]) {
        left += rest % shape[axis] * steps_a[axis];
        right += rest % shape[axis] * steps_b[axis];
      }
      float* to = &y[row * run];
      if (steps_b[last] == 0) {
        std::transform(left, left + run, to, [&, r = *right](float l) { return function(l, r); });
      } else if (steps_a[last] == 0) {
        std::transform(right, right + run, to, [&, l = *left](float r) { return function(l, r); });
      } else {
        std::transform(left, left + run, right, to, function);
      }
    }
  });
}

float rare_operation(BinaryOp::Code code, float a, float b) {
  switch (code) {
    case BinaryOp::Pow: return std::pow(a, b);
    case BinaryOp::Atan2: return std::atan2(a, b);
    case BinaryOp::Fmod: return std::fmod(a, b);
    case BinaryOp::LogAddExp: return std::max(a, b) + std::log1p(std::exp(-std::fabs(a - b)));
    case BinaryOp::FloorDiv: return std::floor(a / b);
    case BinaryOp::Max: return std::max(a, b);
    case BinaryOp::Min: return std::min(a, b);
    default: return std::remainder(a, b);
  }
}

}  // namespace

void run_binary(Op& op) {
  const BinaryOp binary(op.p);
  const Array second = binary.with_scalar ? Array(Shape{1}, binary.scalar) : op.in[1];
  const Array& a = binary.swapped ? second : op.in[0];
  const Array& b = binary.swapped ? op.in[0] : second;
  switch (binary.code) {
    case BinaryOp::Add: return combine(op, a, b, std::plus<>());
    case BinaryOp::Sub: return combine(op, a, b, std::minus<>());
    case BinaryOp::Mul: return combine(op, a, b, std::multiplies<>());
    case BinaryOp::Div: return combine(op, a, b, std::divides<>());
    case BinaryOp::Unknown: throw Unrunnable(op.layer.label() + " has an unknown operation");
    default: return combine(op, a, b, [&](float l, float r) { return rare_operation(binary.code, l, r); });
  }
}

void run_eltwise(Op& op) {
  const int code = op.p.integer(Eltwise::kCodeId);
  if (code < Eltwise::Product || code > Eltwise::Max)
    throw Unrunnable(op.layer.label() + " has an unknown operation");
  std::vector<float> coefficients = op.p.reals(Eltwise::kCoefficientsId);
  coefficients.resize(op.in.size(), 1);
  const Array y = op.in_place();
  op.spread(y.size(), 1, [&](std::int64_t begin, std::int64_t end) {
    float* to = &y[begin];
    float* stop = to + (end - begin);
    for (std::size_t i = 1; i < op.in.size(); ++i) {
      const float* x = &op.in[i][begin];
      const float held = i == 1 ? coefficients[0] : 1;
      const float added = coefficients[i];
      if (code == Eltwise::Product) std::transform(to, stop, x, to, std::multiplies<>());
      if (code == Eltwise::Sum)
        std::transform(to, stop, x, to, [=](float a, float b) { return held * a + added * b; });
      if (code == Eltwise::Max)
        std::transform(to, stop, x, to, [](float a, float b) { return std::max(a, b); });
    }
  });
}

}  // namespace nnfold
