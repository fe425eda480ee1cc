// The catalogue of ncnn's built-in layer types.
#pragma once

#include <cstdint>
#include <string_view>

namespace nnfold {

// In the order of their names, which the look-up by name relies on.
// clang-format off
enum class Type : std::uint8_t {
  AbsVal, ArgMax, BNLL, BatchNorm, Bias, BinaryOp, CELU, Cast, Clip, Concat, Convolution, Convolution1D,
  Convolution3D, ConvolutionDepthWise, ConvolutionDepthWise1D, ConvolutionDepthWise3D, CopyTo, Crop,
  CumulativeSum, Deconvolution, Deconvolution1D, Deconvolution3D, DeconvolutionDepthWise,
  DeconvolutionDepthWise1D, DeconvolutionDepthWise3D, DeepCopy, DeformableConv2D, Dequantize,
  DetectionOutput, Diag, Dropout, ELU, Einsum, Eltwise, Embed, Erf, Exp, ExpandDims, Flatten, Flip, Fold,
  GELU, GLU, GRU, Gemm, GridSample, GroupNorm, HardSigmoid, HardSwish, InnerProduct, Input, InstanceNorm,
  Interp, InverseSpectrogram, LRN, LSTM, LayerNorm, Log, MVN, MatMul, MemoryData, Mish, MultiHeadAttention,
  Noop, Normalize, PReLU, PSROIPooling, Packing, Padding, Permute, PixelShuffle, Pooling, Pooling1D,
  Pooling3D, Power, PriorBox, Proposal, Quantize, RMSNorm, RNN, ROIAlign, ROIPooling, ReLU, Reduction,
  Reorg, Requantize, Reshape, RotaryEmbed, SDPA, SELU, SPP, Scale, Shrink, ShuffleChannel, Sigmoid, Slice,
  Softmax, Softplus, Spectrogram, Split, Squeeze, StatisticsPooling, Swish, TanH, Threshold, Tile, UnaryOp,
  Unfold, YoloDetectionOutput, Yolov3DetectionOutput, Custom
};
// clang-format on

struct TypeInfo {
  std::string_view name;
  int least_bottoms, most_bottoms, least_tops, most_tops;
  std::uint32_t float_ids = 0;  // The parameter ids that the layer reads as floats, as bits.
  bool pointwise = false;       // Applies one function of its parameters to every element.
};

// These hand on their input's values in the same order.
inline bool only_reshapes(Type type) {
  return type == Type::Reshape || type == Type::Flatten || type == Type::Squeeze || type == Type::ExpandDims;
}

const TypeInfo& type_info(Type type);
Type type_named(std::string_view name);  // Type::Custom if ncnn has none of that name.

}  // namespace nnfold
