#include "shape/rules.h"

#include "shape/rule_context.h"

namespace nnfold {
namespace {

bool along_axis_rule(RuleContext& c) {
  const int axis = c.in[0].rank() == 1 ? 0 : c.in[0].axis(c.p.integer(0));
  return axis >= 0 &&
         c.yield(c.layer.type == Type::GLU ? c.in[0].with(axis, divided(c.in[0][axis], 2)) : c.in[0]);
}

bool shuffle_channel_rule(RuleContext& c) {
  const int groups = c.p.integer(0, 1);
  return groups > 0 && (!known(c.in[0].c()) || c.in[0].c() % groups == 0) && c.yield(c.in[0]);
}

bool noop_rule(RuleContext& c) {
  if (c.in.size() < c.layer.tops.size()) return c.yield_anything();
  c.out.assign(c.in.begin(), c.in.begin() + std::ssize(c.layer.tops));
  return true;
}

bool apply_rule(RuleContext& c) {
  const Params& p = c.p;
  switch (c.layer.type) {
    case Type::Custom:
    case Type::Input:
    case Type::ArgMax:
    case Type::SPP:
    case Type::DetectionOutput:
    case Type::Proposal:
    case Type::YoloDetectionOutput:
    case Type::Yolov3DetectionOutput: return c.yield_anything();
    case Type::MemoryData: return c.yield(c.layer.tensors.empty() ? Shape{1} : declared_shape(c.layer));
    case Type::Split: c.out.assign(c.layer.tops.size(), c.in[0]); return true;
    case Type::Noop: return noop_rule(c);
    case Type::InnerProduct: return inner_product_rule(c);
    case Type::Gemm: return gemm_rule(c);
    case Type::MatMul: return matmul_rule(c);
    case Type::Einsum: return einsum_rule(c);
    case Type::BinaryOp: return binary_rule(c);
    case Type::Eltwise: return eltwise_rule(c);
    case Type::BatchNorm:
    case Type::Scale:
    case Type::Bias:
    case Type::PReLU:
    case Type::InstanceNorm:
    case Type::GroupNorm:
    case Type::Normalize: return per_channel_rule(c);
    case Type::LayerNorm:
    case Type::RMSNorm: return row_norm_rule(c);
    case Type::Pooling:
    case Type::Pooling1D:
    case Type::Pooling3D: return pooling_rule(c);
    case Type::Reduction: return reduction_rule(c);
    case Type::Softmax:
    case Type::GLU: return along_axis_rule(c);
    case Type::RNN:
    case Type::GRU:
    case Type::LSTM: return recurrent_rule(c);
    case Type::MultiHeadAttention: return attention_rule(c);
    case Type::SDPA: return sdpa_rule(c);
    case Type::RotaryEmbed: return rotary_rule(c);
    case Type::Embed: return c.yield({c.in[0].w(), p.integer(0)});
    case Type::PriorBox: return prior_box_rule(c);
    case Type::Spectrogram: return spectrogram_rule(c);
    case Type::InverseSpectrogram: return inverse_spectrogram_rule(c);
    case Type::StatisticsPooling: return c.yield({times(c.in[0].c(), p.flag(0) ? 2 : 1)});
    case Type::ROIPooling:
    case Type::ROIAlign:
      return p.integer(0) > 0 && p.integer(1) > 0 && c.yield({c.in[0].c(), p.integer(1), p.integer(0)});
    case Type::PSROIPooling: {
      const Shape pooled{p.integer(3), p.integer(1, 7), p.integer(0, 7)};
      return pooled.complete() && c.yield(pooled);
    }
    case Type::MVN:
      return c.yield(
          Shape::of(std::max(3, c.in[0].rank()), c.in[0].w(), c.in[0].h(), c.in[0].d(), c.in[0].c()));
    case Type::Reshape: return reshape_rule(c);
    case Type::Flatten: return flatten_rule(c);
    case Type::Squeeze: return squeeze_rule(c);
    case Type::ExpandDims: return expand_dims_rule(c);
    case Type::Permute: return permute_rule(c);
    case Type::Concat: return concat_rule(c);
    case Type::Slice: return slice_rule(c);
    case Type::Crop: return crop_rule(c);
    case Type::Padding: return padding_rule(c);
    case Type::Interp: return interp_rule(c);
    case Type::Tile: return tile_rule(c);
    case Type::PixelShuffle:
    case Type::Reorg: return block_shuffle_rule(c);
    case Type::ShuffleChannel: return shuffle_channel_rule(c);
    case Type::Fold:
    case Type::Unfold: return fold_rule(c);
    case Type::GridSample: return grid_sample_rule(c);
    case Type::Diag: return diag_rule(c);
    default: return holds_activation(c.layer.type) ? convolution_rule(c) : c.yield(c.in[0]);
  }
}

}  // namespace

bool force_count(Shape& shape, std::int64_t count) {
  int unknown_axes = 0;
  int last_unknown = 0;
  std::int64_t rest = count;
  for (int i = 0; i < shape.rank(); ++i) {
    if (!known(shape[i])) {
      ++unknown_axes;
      last_unknown = i;
    } else if (rest % shape[i] != 0) {
      return false;
    } else {
      rest /= shape[i];
    }
  }
  if (unknown_axes == 1) shape.set(last_unknown, rest);
  return unknown_axes > 0 || rest == 1;
}

Inferred infer_shapes(const Layer& layer, std::span<Shape> bottoms, std::vector<Shape>& tops,
                      Coincidences& coincidences) {
  tops.clear();
  coincidences.count = 0;
  coincidences.assumed = 0;
  RuleContext context{layer, layer.params, bottoms, tops, coincidences};
  const bool fits = apply_rule(context);
  if (fits && context.anything) return Inferred::Anything;
  const bool oversized =
      std::any_of(tops.begin(), tops.end(), [](const Shape& top) { return top.oversized(); });
  return fits && !oversized && tops.size() == layer.tops.size() ? Inferred::Shapes : Inferred::Contradiction;
}

Shape declared_shape(const Layer& layer) {
  const Params& p = layer.params;
  const int rank = p.flag(11) ? 4 : p.flag(2) ? 3 : p.flag(1) ? 2 : p.flag(0) ? 1 : 0;
  const auto extent = [&](int id) { return std::max(p.integer(id), 0); };
  return rank == 0 ? Shape() : Shape::of(rank, extent(0), extent(1), extent(11), extent(2));
}

void declare_shape(Params& params, const Shape& shape) {
  if (!shape.complete()) return;
  const std::array<std::pair<int, Extent>, 4> extents{
      {{0, shape.w()}, {1, shape.h()}, {2, shape.c()}, {11, shape.d()}}};
  for (int i = 0; i < shape.rank(); ++i) params.set_integer(extents[i].first, extents[i].second);
}

std::int64_t channel_count(const Layer& layer) {
  if (layer.type == Type::GroupNorm) return layer.params.integer(1);
  if (layer.tensors.empty() || (layer.type == Type::Normalize && layer.params.flag(1))) return 0;
  return layer.type == Type::PReLU && layer.tensors[0].count == 1 ? 0 : layer.tensors[0].count;
}

}  // namespace nnfold
