#include "model/layer_types.h"

#include <algorithm>
#include <initializer_list>
#include <iterator>

#include "base/limits.h"

namespace nnfold {
namespace {

constexpr int kMany = limits::kBlobsPerLayer;

constexpr std::uint32_t ids(std::initializer_list<int> list) {
  std::uint32_t bits = 0;
  for (const int id : list) bits |= 1U << id;
  return bits;
}

constexpr TypeInfo kTypes[] = {
    {"AbsVal", 1, 1, 1, 1, 0, true},
    {"ArgMax", 1, 1, 1, 1},
    {"BNLL", 1, 1, 1, 1, 0, true},
    {"BatchNorm", 1, 1, 1, 1, ids({1})},
    {"Bias", 1, 1, 1, 1},
    {"BinaryOp", 1, 2, 1, 1, ids({2})},
    {"CELU", 1, 1, 1, 1, ids({0}), true},
    {"Cast", 1, 1, 1, 1},
    {"Clip", 1, 1, 1, 1, ids({0, 1}), true},
    {"Concat", 1, kMany, 1, 1},
    {"Convolution", 1, 3, 1, 1, ids({10, 18})},
    {"Convolution1D", 1, 3, 1, 1, ids({10, 18})},
    {"Convolution3D", 1, 1, 1, 1, ids({10, 18})},
    {"ConvolutionDepthWise", 1, 3, 1, 1, ids({10, 18})},
    {"ConvolutionDepthWise1D", 1, 3, 1, 1, ids({10, 18})},
    {"ConvolutionDepthWise3D", 1, 1, 1, 1, ids({10, 18})},
    {"CopyTo", 2, 2, 1, 1},
    {"Crop", 1, kMany, 1, 1},
    {"CumulativeSum", 1, 1, 1, 1},
    {"Deconvolution", 1, 3, 1, 1, ids({10})},
    {"Deconvolution1D", 1, 3, 1, 1, ids({10})},
    {"Deconvolution3D", 1, 1, 1, 1, ids({10})},
    {"DeconvolutionDepthWise", 1, 3, 1, 1, ids({10})},
    {"DeconvolutionDepthWise1D", 1, 3, 1, 1, ids({10})},
    {"DeconvolutionDepthWise3D", 1, 1, 1, 1, ids({10})},
    {"DeepCopy", 1, 1, 1, 1, 0, true},
    {"DeformableConv2D", 2, 3, 1, 1, ids({10})},
    {"Dequantize", 1, 1, 1, 1},
    {"DetectionOutput", 3, 5, 1, 1, ids({1, 4, 5, 6, 7, 8})},
    {"Diag", 1, 1, 1, 1},
    {"Dropout", 1, 1, 1, 1, ids({0}), true},
    {"ELU", 1, 1, 1, 1, ids({0}), true},
    {"Einsum", 1, kMany, 1, 1},
    {"Eltwise", 2, kMany, 1, 1, ids({1})},
    {"Embed", 1, 1, 1, 1},
    {"Erf", 1, 1, 1, 1, 0, true},
    {"Exp", 1, 1, 1, 1, ids({0, 1, 2}), true},
    {"ExpandDims", 1, 1, 1, 1},
    {"Flatten", 1, 1, 1, 1},
    {"Flip", 1, 1, 1, 1},
    {"Fold", 1, 1, 1, 1},
    {"GELU", 1, 1, 1, 1, 0, true},
    {"GLU", 1, 1, 1, 1},
    {"GRU", 1, 2, 1, 2},
    {"Gemm", 0, 3, 1, 1, ids({0, 1})},
    {"GridSample", 2, 2, 1, 1},
    {"GroupNorm", 1, 1, 1, 1, ids({2})},
    {"HardSigmoid", 1, 1, 1, 1, ids({0, 1}), true},
    {"HardSwish", 1, 1, 1, 1, ids({0, 1}), true},
    {"InnerProduct", 1, 1, 1, 1, ids({10})},
    {"Input", 0, 0, 1, kMany},
    {"InstanceNorm", 1, 1, 1, 1, ids({1})},
    {"Interp", 1, kMany, 1, 1, ids({1, 2})},
    {"InverseSpectrogram", 1, 1, 1, 1},
    {"LRN", 1, 1, 1, 1, ids({2, 3, 4})},
    {"LSTM", 1, 3, 1, 3},
    {"LayerNorm", 1, 1, 1, 1, ids({1})},
    {"Log", 1, 1, 1, 1, ids({0, 1, 2}), true},
    {"MVN", 1, 1, 1, 1, ids({2})},
    {"MatMul", 2, 2, 1, 1},
    {"MemoryData", 0, 0, 1, 1},
    {"Mish", 1, 1, 1, 1, 0, true},
    {"MultiHeadAttention", 1, 6, 1, 3, ids({6})},
    {"Noop", 0, kMany, 0, kMany},
    {"Normalize", 1, 1, 1, 1, ids({2})},
    {"PReLU", 1, 1, 1, 1},
    {"PSROIPooling", 2, 2, 1, 1, ids({2})},
    {"Packing", 1, 1, 1, 1},
    {"Padding", 1, 1, 1, 1, ids({5})},
    {"Permute", 1, 1, 1, 1},
    {"PixelShuffle", 1, 1, 1, 1},
    {"Pooling", 1, 1, 1, 1},
    {"Pooling1D", 1, 1, 1, 1},
    {"Pooling3D", 1, 1, 1, 1},
    {"Power", 1, 1, 1, 1, ids({0, 1, 2}), true},
    {"PriorBox", 1, 2, 1, 1, ids({0, 1, 2, 3, 4, 5, 6, 11, 12, 13})},
    {"Proposal", 3, 3, 1, 2, ids({4})},
    {"Quantize", 1, 1, 1, 1},
    {"RMSNorm", 1, 1, 1, 1, ids({1})},
    {"RNN", 1, 2, 1, 2},
    {"ROIAlign", 2, 2, 1, 1, ids({2})},
    {"ROIPooling", 2, 2, 1, 1, ids({2})},
    {"ReLU", 1, 1, 1, 1, ids({0}), true},
    {"Reduction", 1, 1, 1, 1, ids({2})},
    {"Reorg", 1, 1, 1, 1},
    {"Requantize", 1, 1, 1, 1, ids({4})},
    {"Reshape", 1, kMany, 1, 1},
    {"RotaryEmbed", 3, 3, 1, 1},
    {"SDPA", 3, 6, 1, 3, ids({6})},
    {"SELU", 1, 1, 1, 1, ids({0, 1}), true},
    {"SPP", 1, 1, 1, 1},
    {"Scale", 1, 2, 1, 1},
    {"Shrink", 1, 1, 1, 1, ids({0, 1}), true},
    {"ShuffleChannel", 1, 1, 1, 1},
    {"Sigmoid", 1, 1, 1, 1, 0, true},
    {"Slice", 1, 1, 1, kMany},
    {"Softmax", 1, 1, 1, 1},
    {"Softplus", 1, 1, 1, 1, 0, true},
    {"Spectrogram", 1, 1, 1, 1},
    {"Split", 1, 1, 1, kMany},
    {"Squeeze", 1, 1, 1, 1},
    {"StatisticsPooling", 1, 1, 1, 1},
    {"Swish", 1, 1, 1, 1, 0, true},
    {"TanH", 1, 1, 1, 1, 0, true},
    {"Threshold", 1, 1, 1, 1, ids({0}), true},
    {"Tile", 1, 1, 1, 1},
    {"UnaryOp", 1, 1, 1, 1, 0, true},
    {"Unfold", 1, 1, 1, 1, ids({18})},
    {"YoloDetectionOutput", 1, kMany, 1, kMany, ids({2, 3})},
    {"Yolov3DetectionOutput", 1, kMany, 1, 1, ids({2, 3})},
    {"", 0, kMany, 0, kMany},
};
static_assert(std::size(kTypes) == static_cast<std::size_t>(Type::Custom) + 1);
static_assert(std::is_sorted(std::begin(kTypes), std::end(kTypes) - 1,
                             [](const TypeInfo& a, const TypeInfo& b) { return a.name < b.name; }));

}  // namespace

const TypeInfo& type_info(Type type) { return kTypes[static_cast<int>(type)]; }

Type type_named(std::string_view name) {
  const TypeInfo* last = std::end(kTypes) - 1;
  const TypeInfo* found = std::lower_bound(
      std::begin(kTypes), last, name, [](const TypeInfo& info, std::string_view n) { return info.name < n; });
  return found != last && found->name == name ? static_cast<Type>(found - kTypes) : Type::Custom;
}

}  // namespace nnfold
