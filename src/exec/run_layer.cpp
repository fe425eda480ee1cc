#include "exec/run_layer.h"

#include "exec/op.h"
#include "model/fp32_mask.h"
#include "shape/rules.h"

namespace nnfold {
namespace {

using Implementation = void (*)(Op&);

bool has_int8_tensor(const Layer& layer) {
  return std::any_of(layer.tensors.begin(), layer.tensors.end(),
                     [](const Tensor& t) { return !t.is_float(); });
}

Implementation linear_implementation(const Layer& layer, const Linear& linear) {
  if (linear.int8_term == 0) return has_int8_tensor(layer) ? nullptr : run_linear;
  const bool has_scales = !linear.dynamic && std::ssize(layer.tensors) >= linear.weight_scales() + 2;
  return linear.kind != Linear::Kind::Gemm && has_scales ? run_linear : nullptr;
}

Implementation implementation(const Layer& layer) {
  const Params& p = layer.params;
  if (const auto linear = describe_linear(layer)) return linear_implementation(layer, *linear);
  if (has_int8_tensor(layer)) return nullptr;
  switch (layer.type) {
    case Type::UnaryOp: return run_unary;
    case Type::BinaryOp: return run_binary;
    case Type::Eltwise: return run_eltwise;
    case Type::BatchNorm: return run_batch_norm;
    case Type::Scale: return run_scale;
    case Type::Bias: return run_bias;
    case Type::PReLU: return run_prelu;
    case Type::LayerNorm:
    case Type::RMSNorm: return run_layer_norm;
    case Type::GroupNorm:
    case Type::InstanceNorm: return run_group_norm;
    case Type::Normalize: return run_normalize;
    case Type::LRN: return run_lrn;
    case Type::Softmax: return run_softmax;
    case Type::Pooling:
    case Type::Pooling1D:
    case Type::Pooling3D: return run_pooling;
    case Type::Reduction: return run_reduction;
    case Type::MemoryData: return layer.tensors.empty() ? nullptr : run_memory_data;
    case Type::Split:
    case Type::Noop: return run_pass_through;
    case Type::Reshape:
    case Type::Flatten:
    case Type::Squeeze:
    case Type::ExpandDims: return run_reshape;
    case Type::Permute: return run_permute;
    case Type::Concat: return run_concat;
    case Type::Slice: return run_slice;
    case Type::Crop: return run_crop;
    case Type::Padding: return run_padding;
    case Type::Tile: return run_tile;
    case Type::ShuffleChannel: return run_shuffle_channel;
    case Type::PixelShuffle: return run_pixel_shuffle;
    case Type::Reorg: return run_reorg;
    case Type::Interp: return p.integer(0) >= 1 && p.integer(0) <= 3 ? run_interp : nullptr;
    case Type::Gemm: return p.flag(18) ? nullptr : run_gemm;
    case Type::MatMul: return run_matmul;
    case Type::Einsum: return run_einsum;
    case Type::Embed: return p.flag(18) ? nullptr : run_embed;
    case Type::RNN:
    case Type::GRU:
    case Type::LSTM: return p.flag(8) ? nullptr : run_recurrent;
    case Type::MultiHeadAttention: return p.flag(18) ? nullptr : run_attention;
    case Type::SDPA: return p.flag(18) ? nullptr : run_sdpa;
    case Type::RotaryEmbed: return run_rotary;
    case Type::PriorBox: return run_prior_box;
    default: return type_info(layer.type).pointwise ? run_pointwise : nullptr;
  }
}

std::vector<Shape> shapes_of(std::span<const Array> arrays) {
  std::vector<Shape> shapes;
  shapes.reserve(arrays.size());
  for (const Array& array : arrays) shapes.push_back(array.shape());
  return shapes;
}

void round_blobs_to_half(std::vector<Array>& arrays, const Machine& machine) {
  for (Array& array : arrays) {
    if (array.empty()) continue;
    array = std::move(array).unshared();
    round_all_to_half(array.values(), *machine.kernels);
  }
}

// The layer as it acts while its caches are empty. Its keys and values then are the new caches.
std::optional<Layer> without_empty_caches(const Layer& layer, std::span<const Array> inputs) {
  if (layer.type != Type::SDPA || !layer.params.flag(7) || inputs.size() < 5 || !inputs.back().empty())
    return std::nullopt;
  Layer plain = layer;
  plain.params.erase(7);
  plain.bottoms.resize(inputs.size() - 2);
  plain.tops.resize(1);
  return plain;
}

}  // namespace

Array Op::tensor(int index) const {
  const Tensor& source = layer.tensors[index];
  Array values(Shape{source.count});
  source.read(0, source.count, values.data(), *machine.kernels);
  return values;
}

std::vector<Shape> Op::input_shapes() const { return shapes_of(in); }

bool can_run(const Layer& layer) { return implementation(layer) != nullptr; }

std::vector<Shape> output_shapes(const Layer& layer, std::span<const Array> inputs) {
  std::vector<Shape> bottoms = shapes_of(inputs);
  std::vector<Shape> tops;
  const bool all_fed =
      std::all_of(bottoms.begin(), bottoms.end(), [](const Shape& shape) { return shape.complete(); });
  Coincidences coincidences;
  if (all_fed && infer_shapes(layer, bottoms, tops, coincidences) == Inferred::Shapes &&
      std::all_of(tops.begin(), tops.end(), [](const Shape& top) { return top.complete(); })) {
    return tops;
  }
  std::vector<std::string> texts;
  for (const Array& input : inputs) texts.push_back(input.shape().text());
  throw Unrunnable(
      fmt::format("{} cannot be run on input of shape {}", layer.label(), fmt::join(texts, " and ")));
}

std::vector<Array> run_layer(const Layer& layer, std::vector<Array> inputs, const Machine& machine,
                             Precision precision) {
  const Implementation run = implementation(layer);
  if (run == nullptr) throw Unrunnable(fmt::format("{} cannot be run by nnfold", layer.label()));
  if (const auto plain = without_empty_caches(layer, inputs)) {
    inputs.resize(plain->bottoms.size());
    return {run_layer(*plain, inputs, machine, precision)[0], inputs[1], inputs[2]};
  }
  const std::vector<Shape> shapes = output_shapes(layer, inputs);
  const bool half = precision == Precision::Fp16 && uses_fp16(layer);
  const bool carries_int8 = !inputs.empty() && inputs[0].is_int8 && run != run_linear;
  if (half) round_blobs_to_half(inputs, machine);
  Op op{layer, layer.params, inputs, shapes, machine, half, {}};
  run(op);
  inputs.clear();
  for (Array& output : op.out) output.is_int8 = output.is_int8 || carries_int8;
  if (half) round_blobs_to_half(op.out, machine);
  return std::move(op.out);
}

}  // namespace nnfold
