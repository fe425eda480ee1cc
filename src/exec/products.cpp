// Products of blobs with each other.
#include "exec/op.h"
#include "exec/weighted_sums.h"

namespace nnfold {
namespace {

MatrixView right_operand(const float* data, std::int64_t depth, std::int64_t columns, bool is_transposed) {
  return {data, depth, columns, is_transposed ? 1 : columns, is_transposed ? depth : 1};
}

struct Contraction {
  std::span<const Array> operands;
  std::array<std::int64_t, 16> extents{};
  std::vector<std::array<std::int64_t, 16>> strides;  // Per operand and letter.
  std::vector<std::int64_t> offsets;
  int letters = 0;

  // Steps through the letters from `letter` on. The first `kept` of them index the result; the others are
  // summed.
  double walk(int letter, int kept, float*& to) {
    double sum = letter == letters ? 1 : 0;
    for (std::size_t b = 0; letter == letters && b < operands.size(); ++b) sum *= operands[b][offsets[b]];
    for (std::int64_t i = 0; letter < letters && i < extents[letter]; ++i) {
      for (std::size_t b = 0; b < operands.size(); ++b) offsets[b] += i * strides[b][letter];
      sum += walk(letter + 1, kept, to);
      for (std::size_t b = 0; b < operands.size(); ++b) offsets[b] -= i * strides[b][letter];
    }
    if (letter == kept) *to++ = static_cast<float>(sum);
    return sum;
  }
};

}  // namespace

// With one constant operand, a Gemm is a linear layer; this is for none or two.
void run_gemm(Op& op) {
  const GemmParams gemm(op.p);
  const Shape& shape = op.shapes[0];
  const std::int64_t m = gemm.transpose_output ? shape.w() : shape[0], n = shape.count() / m;
  const Array a = gemm.constant_a ? op.tensor(0) : op.in[0];
  const Array b = gemm.constant_b ? op.tensor(1) : op.in[1];
  const std::int64_t k = a.size() / m;
  const Tensor left = gemm.transpose_a ? borrow_matrix(a.data(), k, m, true) : borrow_matrix(a.data(), m, k);
  const Array sums = multiply(left, right_operand(b.data(), k, n, gemm.transpose_b), op.machine);
  op.out.push_back((gemm.transpose_output ? transposed(sums) : sums).reshaped(shape));
  add_gemm_bias(op.layer, op.in, op.out[0], *op.machine.kernels);
}

void run_matmul(Op& op) {
  const bool transposed_b = op.p.flag(0);
  const auto views = matmul_views(op.in[0].shape(), op.in[1].shape(), transposed_b);
  const std::int64_t m = views[0].h(), k = views[0].w(), n = transposed_b ? views[1].h() : views[1].w();
  const std::int64_t depths = std::max(views[0].d(), views[1].d());
  const auto matrix = [&](int operand, std::int64_t batch) {
    const Shape& view = views[operand];
    return &op.in[operand][(batch / depths % view.c() * view.d() + batch % view.d()) * view.h() * view.w()];
  };
  const Array y = op.output();
  const std::int64_t batches = y.size() / (m * n);
  const bool by_batch = batches >= op.machine.threads;
  parallel_for(by_batch ? op.machine.for_work(y.size() * k / 16) : op.machine.serial(), batches,
               [&](std::int64_t batch, int) {
                 const Array sums = multiply(borrow_matrix(matrix(0, batch), m, k),
                                             right_operand(matrix(1, batch), k, n, transposed_b),
                                             by_batch ? op.machine.serial() : op.machine);
                 std::copy_n(sums.data(), m * n, &y[batch * m * n]);
               });
}

void run_einsum(Op& op) {
  const Equation equation = *einsum_equation(op.layer);
  Contraction contraction{.operands = op.in};
  contraction.extents.fill(1);
  contraction.strides.resize(op.in.size());
  contraction.offsets.resize(op.in.size());
  for (std::size_t b = 0; b < op.in.size(); ++b) {
    const Shape& shape = op.in[b].shape();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int letter = equation.operands[b][axis] - 'i';
      contraction.extents[letter] = shape[axis];
      contraction.strides[b][letter] += shape.count(axis + 1, shape.rank());
      contraction.letters = std::max(contraction.letters, letter + 1);
    }
  }
  float* to = op.output().data();
  contraction.walk(0, static_cast<int>(equation.result.size()), to);
}

}  // namespace nnfold
