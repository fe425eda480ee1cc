// One plain function per layer type. Each gets inputs that its shape rule accepted, and the shapes that it
// gave.
#pragma once

#include <cmath>

#include "exec/run_layer.h"
#include "model/activation.h"
#include "shape/geometry.h"

namespace nnfold {

struct Op {
  const Layer& layer;
  const Params& p;
  std::vector<Array>& in;
  const std::vector<Shape>& shapes;
  Machine machine;
  bool half_weights;
  std::vector<Array> out;

  // Allocates the next output.
  Array output() { return out.emplace_back(shapes[out.size()]); }
  // Makes the first input the output, to be changed in place.
  Array in_place() { return out.emplace_back(std::move(in[0]).unshared()); }
  [[nodiscard]] Array tensor(int index) const;
  [[nodiscard]] std::vector<Shape> input_shapes() const;

  // Calls task(begin, end) on ranges of [0, count), in parallel if `count` items of `cost` operations pay for
  // it.
  template <class Task>
  void spread(std::int64_t count, std::int64_t cost, const Task& task) const {
    const std::int64_t step = std::max<std::int64_t>(1, (1 << 15) / std::max<std::int64_t>(cost, 1));
    parallel_ranges(machine, count, step,
                    [&](std::int64_t begin, std::int64_t end, int) { task(begin, end); });
  }
};

inline float logistic(float x) { return 1 / (1 + std::exp(-x)); }

// pointwise.cpp
void activate(const Activation& activation, std::span<float> values);
void round_all_to_half(std::span<float> values, const kernels::Kernels& kernels);
void run_pointwise(Op& op);
void run_unary(Op& op);
// broadcast.cpp
void run_binary(Op& op);
void run_eltwise(Op& op);
// per_channel.cpp
void run_batch_norm(Op& op);
void run_scale(Op& op);
void run_bias(Op& op);
void run_prelu(Op& op);
// norms.cpp
void run_layer_norm(Op& op);
void run_group_norm(Op& op);
void run_normalize(Op& op);
void run_lrn(Op& op);
void run_softmax(Op& op);
void softmax(float* values, std::int64_t count, std::int64_t stride);
// pooling.cpp
void run_pooling(Op& op);
void run_reduction(Op& op);
// layout.cpp
void run_memory_data(Op& op);
void run_pass_through(Op& op);
void run_reshape(Op& op);
void run_permute(Op& op);
void run_concat(Op& op);
void run_slice(Op& op);
void run_crop(Op& op);
void run_padding(Op& op);
void run_tile(Op& op);
void run_shuffle_channel(Op& op);
void run_pixel_shuffle(Op& op);
void run_reorg(Op& op);
Array transposed(const Array& matrix);
// interp.cpp
void run_interp(Op& op);
// linear_run.cpp
void run_linear(Op& op);
void add_gemm_bias(const Layer& layer, std::span<const Array> inputs, const Array& sums,
                   const kernels::Kernels& kernels);
// products.cpp
void run_gemm(Op& op);
void run_matmul(Op& op);
void run_einsum(Op& op);
// sequence.cpp
void run_embed(Op& op);
void run_recurrent(Op& op);
void run_attention(Op& op);
void run_sdpa(Op& op);
void run_rotary(Op& op);
// prior_box.cpp
void run_prior_box(Op& op);

}  // namespace nnfold
