#include "format/param_defaults.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "format/param_value.h"

namespace nnfold {
namespace {

// The ids that each type reads. "4" defaults to 0, "3=1" to 1, and "11@1" to the value of id 1.
constexpr std::pair<Type, std::string_view> kDefaults[] = {
    {Type::ArgMax, "0 1=1"},
    {Type::BatchNorm, "0 1"},
    {Type::Bias, "0"},
    {Type::BinaryOp, "0 1 2"},
    {Type::CELU, "0=1.0"},
    {Type::Cast, "0 1"},
    {Type::Clip, "0=-3.40282347e38 1=3.40282347e38"},
    {Type::Concat, "0"},
    {Type::Convolution, "0 1 2=1 3=1 4 5 6 8 9 10 11@1 12@2 13@3 14@4 15@4 16@14 18 19"},
    {Type::Convolution1D, "0 1 2=1 3=1 4 5 6 9 10 15@4 18 19"},
    {Type::Convolution3D,
     "0 1 2=1 3=1 4 5 6 9 10 11@1 12@2 13@3 14@4 15@4 16@14 17@24 18 21@1 22@2 23@3 24@4"},
    {Type::ConvolutionDepthWise, "0 1 2=1 3=1 4 5 6 7=1 8 9 10 11@1 12@2 13@3 14@4 15@4 16@14 18 19"},
    {Type::ConvolutionDepthWise1D, "0 1 2=1 3=1 4 5 6 7=1 9 10 15@4 18 19"},
    {Type::ConvolutionDepthWise3D,
     "0 1 2=1 3=1 4 5 6 7=1 9 10 11@1 12@2 13@3 14@4 15@4 16@14 17@24 18 21@1 22@2 23@3 "
     "24@4"},
    {Type::CopyTo, "0 1 2 9 11 13"},
    {Type::Crop, "0 1 2 3 4 5 6 7 8 9 10 11 13 14 15 19 20 21"},
    {Type::CumulativeSum, "0"},
    {Type::Deconvolution, "0 1 2=1 3=1 4 5 6 9 10 11@1 12@2 13@3 14@4 15@4 16@14 18 19@18 20 21@20 28"},
    {Type::Deconvolution1D, "0 1 2=1 3=1 4 5 6 9 10 15@4 18 20 28"},
    {Type::Deconvolution3D,
     "0 1 2=1 3=1 4 5 6 9 10 11@1 12@2 13@3 14@4 15@4 16@14 17@24 18 19@18 20@18 21@1 22@2 "
     "23@3 24@4 25 26@25 27@25"},
    {Type::DeconvolutionDepthWise,
     "0 1 2=1 3=1 4 5 6 7=1 9 10 11@1 12@2 13@3 14@4 15@4 16@14 18 19@18 20 21@20 28"},
    {Type::DeconvolutionDepthWise1D, "0 1 2=1 3=1 4 5 6 7=1 9 10 15@4 18 20 28"},
    {Type::DeconvolutionDepthWise3D,
     "0 1 2=1 3=1 4 5 6 7=1 9 10 11@1 12@2 13@3 14@4 15@4 16@14 17@24 18 19@18 20@18 21@1 "
     "22@2 23@3 24@4 25 26@25 27@25"},
    {Type::DeformableConv2D, "0 1 2=1 3=1 4 5 6 9 10 11@1 12@2 13@3 14@4 15@4 16@14"},
    {Type::Dequantize, "0=1 1"},
    {Type::DetectionOutput, "0 1=0.05 2=300 3=100 4=0.5 5=0.1 6=0.1 7=0.2 8=0.2"},
    {Type::Diag, "0"},
    {Type::Dropout, "0=1.0"},
    {Type::ELU, "0=0.1"},
    {Type::Einsum, "0"},
    {Type::Eltwise, "0 1"},
    {Type::Embed, "0 1 2 3 18"},
    {Type::Exp, "0=-1.0 1=1.0 2"},
    {Type::ExpandDims, "3"},
    {Type::Flip, "0"},
    {Type::Fold, "1 2=1 3=1 4 11@1 12@2 13@3 14@4 15@4 16@14 20 21@20"},
    {Type::GELU, "0"},
    {Type::GLU, "0"},
    {Type::GRU, "0 1 2 8"},
    {Type::Gemm, "0=1.0 1=1.0 2 3 4 5 6 7 8 9 10 11 12 13 14 18 20 21 22"},
    {Type::GridSample, "0=1 1=1 2 3"},
    {Type::GroupNorm, "0=1 1 2=0.001 3=1"},
    {Type::HardSigmoid, "0=0.2 1=0.5"},
    {Type::HardSwish, "0=0.2 1=0.5"},
    {Type::InnerProduct, "0 1 2 8 9 10"},
    {Type::Input, "0 1 2 11"},
    {Type::InstanceNorm, "0 1=0.001 2=1"},
    {Type::Interp, "0 1=1.0 2=1.0 3 4 5 6 9"},
    {Type::InverseSpectrogram, "0 1 2 3@0 4 5=1 7"},
    {Type::LRN, "0 1=5 2=1.0 3=0.75 4=1.0"},
    {Type::LSTM, "0 1 2 3@0 8"},
    {Type::LayerNorm, "0 1=0.001 2=1"},
    {Type::Log, "0=-1.0 1=1.0 2"},
    {Type::MVN, "0 1 2=0.0001"},
    {Type::MatMul, "0"},
    {Type::MemoryData, "0 1 2 11 21=1"},
    {Type::MultiHeadAttention, "0 1=1 2 3@0 4@0 5 6 7 18"},
    {Type::Normalize, "0 1 2=0.0001 3 4=1 9"},
    {Type::PReLU, "0"},
    {Type::PSROIPooling, "0=7 1=7 2=0.0625 3"},
    {Type::Packing, "0=1 1 2 3"},
    {Type::Padding, "0 1 2 3 4 5 6 7 8"},
    {Type::Permute, "0"},
    {Type::PixelShuffle, "0=1 1"},
    {Type::Pooling, "0 1 2=1 3 4 5 6 7 8 11@1 12@2 13@3 14@3 15@13 18@8"},
    {Type::Pooling1D, "0 1 2=1 3 4 5 6 7 8 14@3"},
    {Type::Pooling3D, "0 1 2=1 3 4 5 6 7 8 11@1 12@2 13@3 14@3 15@13 16@23 18@8 21@1 22@2 23@3 28@8"},
    {Type::Power, "0=1.0 1=1.0 2"},
    {Type::PriorBox, "0 1 2 3=0.1 4=0.1 5=0.2 6=0.2 7=1 8 9 10 11=-233.0 12=-233.0 13 14 15"},
    {Type::Proposal, "0=16 1=16 2=6000 3=300 4=0.7 5=16"},
    {Type::Quantize, "0=1"},
    {Type::RMSNorm, "0 1=0.001 2=1"},
    {Type::RNN, "0 1 2 8"},
    {Type::ROIAlign, "0 1 2=1.0 3 4 5"},
    {Type::ROIPooling, "0 1 2=1.0"},
    {Type::ReLU, "0"},
    {Type::Reduction, "0 1=1 2=1.0 3 4 5"},
    {Type::Reorg, "0=1 1"},
    {Type::Requantize, "0=1 1=1 2 3 4"},
    {Type::Reshape, "0=-233 1=-233 2=-233 6 11=-233 12=233 13=233"},
    {Type::RotaryEmbed, "0"},
    {Type::SDPA, "5 6 7 18"},
    {Type::SELU, "0=1.67326324 1=1.050700987"},
    {Type::SPP, "0 1=1"},
    {Type::Scale, "0 1"},
    {Type::Shrink, "0 1=0.5"},
    {Type::ShuffleChannel, "0=1 1"},
    {Type::Slice, "0 1 2"},
    {Type::Softmax, "0 1"},
    {Type::Spectrogram, "0 1 2 3@0 4 5=1 6=2 7 8=1"},
    {Type::Squeeze, "0 1 2 3 11"},
    {Type::StatisticsPooling, "0"},
    {Type::Threshold, "0"},
    {Type::Tile, "0 1=1 2"},
    {Type::UnaryOp, "0"},
    {Type::Unfold, "1 2=1 3=1 4 11@1 12@2 13@3 14@4 15@4 16@14 18"},
    {Type::YoloDetectionOutput, "0=20 1=5 2=0.01 3=0.45 4"},
    {Type::Yolov3DetectionOutput, "0=20 1=5 2=0.01 3=0.45 4 5 6"},
};

struct Defaults {
  std::uint32_t ids = 0;
  std::array<std::int32_t, kParamIds> bits{};
  std::array<std::optional<int>, kParamIds> follows{};
};

int leading_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

Defaults parse_defaults(std::string_view rest) {
  Defaults defaults;
  while (!rest.empty()) {
    std::string_view item = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(rest.size(), item.size() + 1));
    const int id = leading_number(item);
    defaults.ids |= 1U << id;
    if (const std::size_t at = item.find('@'); at != std::string_view::npos) {
      defaults.follows[id] = leading_number(item.substr(at + 1));
    } else if (item.find('=') != std::string_view::npos) {
      defaults.bits[id] = take_param(item).bits;
    }
  }
  return defaults;
}

const Defaults& defaults_of(Type type) {
  static const auto by_type = [] {
    std::vector<Defaults> all(static_cast<int>(Type::Custom) + 1);
    for (const auto& entry : kDefaults) all[static_cast<int>(entry.first)] = parse_defaults(entry.second);
    return all;
  }();
  return by_type[static_cast<int>(type)];
}

std::int32_t effective_bits(const Layer& layer, const Defaults& defaults, int id) {
  const Params& p = layer.params;
  if (layer.type == Type::MultiHeadAttention && id == 6) {
    const int head_width = p.integer(0) / p.integer(1, 1);
    return std::bit_cast<std::int32_t>(p.real(id, 1 / std::sqrt(static_cast<float>(head_width))));
  }
  return p.integer(
      id, defaults.follows[id] ? effective_bits(layer, defaults, *defaults.follows[id]) : defaults.bits[id]);
}

// Printing with 7 digits moves a float by up to 9 in its last place. Small integers have the bits of
// subnormals.
bool same_up_to_printing(std::int32_t a, std::int32_t b) {
  const bool normal = std::isnormal(std::bit_cast<float>(a)) && std::isnormal(std::bit_cast<float>(b));
  return a == b || (normal && std::abs(std::int64_t{a} - b) <= 9);
}

}  // namespace

std::uint32_t ids_read_by(Type type) { return defaults_of(type).ids; }

bool same_effective_params(const Layer& a, const Layer& b) {
  if (a.params.same_values(b.params, kRuntimeIds)) return true;
  if (a.type == Type::Custom) return false;
  const Defaults& defaults = defaults_of(a.type);
  for (int id = 0; id < kParamIds; ++id) {
    // These two only mark a file as recent.
    const bool is_marker = (a.type == Type::Softmax && id == 1) || (a.type == Type::Reduction && id == 5);
    if ((defaults.ids >> id & 1U) == 0 || is_marker) continue;
    const std::int32_t first = effective_bits(a, defaults, id), second = effective_bits(b, defaults, id);
    const bool is_float = (type_info(a.type).float_ids >> id & 1U) != 0;
    const auto left = a.params.integers(id), right = b.params.integers(id);
    if (!(is_float ? same_up_to_printing(first, second) : first == second) ||
        a.params.text(id) != b.params.text(id) ||
        !std::equal(left.begin(), left.end(), right.begin(), right.end(), same_up_to_printing)) {
      return false;
    }
  }
  return true;
}

}  // namespace nnfold
