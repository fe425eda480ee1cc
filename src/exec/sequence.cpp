// The layers that work on sequences: embeddings, recurrent cells and attention.
#include <cmath>

#include "exec/op.h"
#include "exec/weighted_sums.h"

namespace nnfold {
namespace {

// weights * each row of x, as [outputs][rows].
Array project(const Op& op, int weights, const Array& x) {
  return multiply(op.layer.tensors[weights], {x.data(), x.shape().w(), x.shape().h(), 1, x.shape().w()},
                  op.machine, op.half_weights);
}

Array project_with_bias(const Op& op, int weights, const Array& x) {
  Array y = project(op, weights, x);
  const Array bias = op.tensor(weights + 1);
  for (std::int64_t i = 0; i < y.size(); ++i) y[i] += bias[i / y.shape().w()];
  return y;
}

void multiply_vector(const Op& op, const float* matrix, const float* vector, std::size_t depth,
                     std::span<float> to) {
  op.machine.kernels->multiply_transposed_f32(
      {matrix, depth, vector, depth, to.data(), 1, to.size(), 1, depth});
}

// One step of a cell of `n` units. `x` and `h` are the gates' sums over the input and over the last state.
void step_cell(Type type, std::int64_t n, const float* x, const float* h, const float* bias, float* state,
               float* cell) {
  const auto sum = [&](std::int64_t i) { return x[i] + h[i] + bias[i]; };
  for (std::int64_t q = 0; q < n; ++q) {
    if (type == Type::RNN) {
      state[q] = std::tanh(sum(q));
    } else if (type == Type::GRU) {  // Reset, update, new.
      const float update = logistic(sum(n + q));
      const float fresh =
          std::tanh(x[2 * n + q] + bias[2 * n + q] + logistic(sum(q)) * (h[2 * n + q] + bias[3 * n + q]));
      state[q] = (1 - update) * fresh + update * state[q];
    } else {  // Input, forget, output, candidate.
      cell[q] = logistic(sum(n + q)) * cell[q] + logistic(sum(q)) * std::tanh(sum(3 * n + q));
      state[q] = logistic(sum(2 * n + q)) * std::tanh(cell[q]);
    }
  }
}

// softmax(scale * queries * keys + mask) * values, as [queries][value width].
Array attend(const Tensor& queries, const MatrixView& keys, const MatrixView& values, float scale,
             const float* mask, const Machine& machine) {
  const Array scores = multiply(queries, keys, machine);
  for (std::int64_t i = 0; i < scores.size(); ++i)
    scores[i] = scores[i] * scale + (mask != nullptr ? mask[i] : 0);
  for (std::int64_t row = 0; row < queries.channels(); ++row)
    softmax(&scores[row * keys.columns], keys.columns, 1);
  return multiply(borrow_matrix(scores.data(), queries.channels(), keys.columns), values, machine);
}

const float* head_mask(const Op& op, int index, std::int64_t head) {
  if (index == kNone) return nullptr;
  const Array& mask = op.in[index];
  return &mask[head % mask.shape().c() * mask.shape().h() * mask.shape().w()];
}

// Appends along the second axis.
Array extended(const Array& past, const Array& present) {
  Array both(past.shape().with(1, past.shape()[1] + present.shape()[1]));
  float* to = both.data();
  for (std::int64_t i = 0, rows = past.shape()[0]; i < rows; ++i) {
    for (const Array* part : {&past, &present})
      to = std::copy_n(&(*part)[i * (part->size() / rows)], part->size() / rows, to);
  }
  return both;
}

}  // namespace

void run_embed(Op& op) {
  const Array y = op.output();
  const std::int64_t width = y.shape().w();
  const Array bias = op.p.flag(2) ? op.tensor(1) : Array(Shape{width}, 0);
  for (std::int64_t i = 0; i < y.shape().h(); ++i) {
    const int word = std::clamp(std::bit_cast<int>(op.in[0][i]), 0, op.p.integer(1) - 1);
    op.layer.tensors[0].read(word * width, width, &y[i * width], *op.machine.kernels);
    for (std::int64_t k = 0; k < width; ++k) y[i * width + k] += bias[k];
  }
}

void run_recurrent(Op& op) {
  const int direction = op.p.integer(2);
  const std::int64_t directions = direction == 2 ? 2 : 1, outputs = op.p.integer(0),
                     steps = op.in[0].shape().h();
  const std::int64_t units = op.layer.type == Type::LSTM ? op.p.integer(3, op.p.integer(0)) : outputs;
  const std::int64_t gates = op.layer.tensors[0].rows() / directions;
  const Array from_input = transposed(project(op, 0, op.in[0]));
  const Array bias = op.tensor(1), recurrent = op.tensor(2),
              projection = units != outputs ? op.tensor(3) : Array();
  const Array state = op.in.size() > 1 ? op.in[1].clone() : Array(Shape{directions, outputs}, 0);
  const Array cell = op.in.size() > 2 ? op.in[2].clone() : Array(Shape{directions, units}, 0);
  const Array y = op.output(), from_state(Shape{gates}), unprojected(Shape{units});
  for (std::int64_t i = 0; i < directions * steps; ++i) {
    const std::int64_t d = i / steps, t = d == 1 || direction == 1 ? steps - 1 - i % steps : i;
    const std::span held = state.values().subspan(d * outputs, outputs);
    multiply_vector(op, &recurrent[d * gates * outputs], held.data(), outputs, from_state.values());
    step_cell(op.layer.type, units, &from_input[(t * directions + d) * gates], from_state.data(),
              &bias[d * bias.size() / directions], projection.empty() ? held.data() : unprojected.data(),
              &cell[d * units]);
    if (!projection.empty())
      multiply_vector(op, &projection[d * outputs * units], unprojected.data(), units, held);
    std::copy(held.begin(), held.end(), &y[(t * directions + d) * outputs]);
  }
  for (std::size_t i = 1; i < op.shapes.size(); ++i)
    op.out.push_back((i == 1 ? state : cell).reshaped(op.shapes[i]));
}

void run_attention(Op& op) {
  const AttentionBottoms at = *attention_bottoms(op.layer);
  const std::int64_t embed = op.p.integer(0), heads = op.p.integer(1, 1), width = embed / heads,
                     length = op.in[0].shape().h();
  const float scale = op.p.real(6, 1 / std::sqrt(static_cast<float>(width)));
  // Keys and values are [embed][length]. Attention to another sequence takes them from the cache alone.
  const auto with_cache = [&](int weights, int bottom, int cache) {
    if (at.cache != kNone && at.key != 0) return op.in[at.cache + cache];
    const Array present = project_with_bias(op, weights, op.in[bottom]);
    return at.cache == kNone ? present : extended(op.in[at.cache + cache], present);
  };
  const Array queries = project_with_bias(op, 0, op.in[0]), keys = with_cache(2, at.key, 0),
              values = with_cache(4, at.value, 1);
  const std::int64_t known_length = keys.shape().w();
  const Array mixed(Shape{length, embed});
  parallel_for(op.machine.for_work(length * known_length * embed / 8), heads, [&](std::int64_t head, int) {
    const std::int64_t row = head * width;
    const Array result = attend(borrow_matrix(&queries[row * length], width, length, true),
                                {&keys[row * known_length], width, known_length, known_length, 1},
                                {&values[row * known_length], known_length, width, 1, known_length}, scale,
                                head_mask(op, at.mask, head), op.machine.serial());
    for (std::int64_t i = 0; i < length; ++i) std::copy_n(&result[i * width], width, &mixed[i * embed + row]);
  });
  op.out.push_back(transposed(project_with_bias(op, 6, mixed)));
  if (at.cache != kNone) op.out.insert(op.out.end(), {keys, values});
}

void run_sdpa(Op& op) {
  const AttentionBottoms at = *attention_bottoms(op.layer);
  const Array& queries = op.in[0];
  const Array keys = at.cache == kNone ? op.in[1] : extended(op.in[at.cache], op.in[1]);
  const Array values = at.cache == kNone ? op.in[2] : extended(op.in[at.cache + 1], op.in[2]);
  const std::int64_t heads = queries.shape().c(), length = queries.shape().h(), width = queries.shape().w();
  const std::int64_t known_length = keys.shape().h(), value_width = values.shape().w();
  const float scale = op.p.real(6) != 0 ? op.p.real(6) : 1 / std::sqrt(static_cast<float>(width));
  const Array y = op.output();
  parallel_for(op.machine.for_work(queries.size() * known_length / 8), heads, [&](std::int64_t head, int) {
    const std::int64_t first = head / (heads / keys.shape().c()) * known_length;
    const Array result = attend(borrow_matrix(&queries[head * length * width], length, width),
                                {&keys[first * width], width, known_length, 1, width},
                                {&values[first * value_width], known_length, value_width, value_width, 1},
                                scale, head_mask(op, at.mask, head), op.machine.serial());
    std::copy_n(result.data(), result.size(), &y[head * result.size()]);
  });
  if (at.cache != kNone) op.out.insert(op.out.end(), {keys, values});
}

void run_rotary(Op& op) {
  const Array x = op.in_place();
  const std::int64_t width = x.shape().w(), length = x.shape().h();
  const std::int64_t step = op.p.flag(0) ? 2 : 1, partner = op.p.flag(0) ? 1 : width / 2;
  for (std::int64_t row = 0; row < x.size() / width; ++row) {
    const float* cosines = &op.in[1][row % length * op.in[1].shape().w()];
    const float* sines = &op.in[2][row % length * op.in[2].shape().w()];
    for (std::int64_t j = 0; j < width / 2; ++j) {
      float* pair = &x[row * width + j * step];
      const float a = pair[0], b = pair[partner];
      pair[0] = a * cosines[j] - b * sines[j];
      pair[partner] = a * sines[j] + b * cosines[j];
    }
  }
}

}  // namespace nnfold
