#include "model/linear.h"

#include <algorithm>
#include <cmath>

namespace nnfold {
namespace {

struct ConvolutionType {
  Type type;
  Linear::Kind kind;
  int dimensions;
  bool grouped;
  int dynamic_id;  // kNone: the weights are always stored.
};

constexpr ConvolutionType kConvolutionTypes[] = {
    {Type::Convolution, Linear::Kind::Convolution, 2, false, 19},
    {Type::ConvolutionDepthWise, Linear::Kind::Convolution, 2, true, 19},
    {Type::Convolution1D, Linear::Kind::Convolution, 1, false, 19},
    {Type::ConvolutionDepthWise1D, Linear::Kind::Convolution, 1, true, 19},
    {Type::Convolution3D, Linear::Kind::Convolution, 3, false, kNone},
    {Type::ConvolutionDepthWise3D, Linear::Kind::Convolution, 3, true, kNone},
    {Type::Deconvolution, Linear::Kind::Deconvolution, 2, false, 28},
    {Type::DeconvolutionDepthWise, Linear::Kind::Deconvolution, 2, true, 28},
    {Type::Deconvolution1D, Linear::Kind::Deconvolution, 1, false, 28},
    {Type::DeconvolutionDepthWise1D, Linear::Kind::Deconvolution, 1, true, 28},
    {Type::Deconvolution3D, Linear::Kind::Deconvolution, 3, false, kNone},
    {Type::DeconvolutionDepthWise3D, Linear::Kind::Deconvolution, 3, true, kNone},
    {Type::DeformableConv2D, Linear::Kind::Deformable, 2, false, kNone},
};

const ConvolutionType* convolution_type(Type type) {
  for (const ConvolutionType& entry : kConvolutionTypes) {
    if (entry.type == type) return &entry;
  }
  return nullptr;
}

constexpr std::array kPadBeforeIds{4, 14, 24};
constexpr std::array kPadAfterIds{15, 16, 17};

Linear describe_convolution(const Params& p, const ConvolutionType& type) {
  Linear linear{.kind = type.kind,
                .window = convolution_window(p, type.dimensions),
                .outputs = p.integer(0),
                .groups = type.grouped ? p.integer(kGroupId, 1) : 1,
                .grouped_type = type.grouped,
                .has_bias = p.flag(5),
                .dynamic = type.dynamic_id != kNone && p.flag(type.dynamic_id),
                .bias_id = 5};
  linear.row_length = linear.outputs > 0 ? p.integer(6) / linear.outputs : 0;
  if (type.kind == Linear::Kind::Convolution && type.dimensions == 2)
    linear.int8_term = p.integer(kInt8TermId);
  if (type.kind == Linear::Kind::Deconvolution) {
    const int size_id = type.dimensions == 3 ? 25 : 20;
    for (int i = 0; i < type.dimensions; ++i) {
      linear.window.axes[i].output_pad = p.integer(18 + i, p.integer(18));
      linear.window.axes[i].output_size = p.integer(size_id + i, p.integer(size_id));
    }
  }
  return linear;
}

std::optional<Linear> describe_gemm(const Params& p) {
  const GemmParams gemm(p);
  if (gemm.constant_a == gemm.constant_b) return std::nullopt;
  return Linear{
      .kind = Linear::Kind::Gemm,
      .outputs = gemm.constant_b ? gemm.n : gemm.m,
      .row_length = gemm.k,
      .has_bias = gemm.stores_c(),
      .int8_term = gemm.quantisation,
      .bias_id = GemmParams::kConstantCId,
      .input_along =
          (gemm.constant_b ? !gemm.transpose_a : gemm.transpose_b) ? Along::Innermost : Along::Outermost,
      .output_along = gemm.constant_b != gemm.transpose_output ? Along::Innermost : Along::Outermost,
      .sum_factor = gemm.alpha};
}

}  // namespace

bool Window::has_positive_pad() const {
  return std::any_of(axes.begin(), axes.end(),
                     [](const WindowAxis& a) { return a.pad_before > 0 || a.pad_after > 0; });
}

bool Window::all_pads_are(int value) const {
  return std::all_of(axes.begin(), axes.begin() + dimensions,
                     [=](const WindowAxis& a) { return a.pad_before == value && a.pad_after == value; });
}

bool Window::any_pad_is(int value) const {
  return std::any_of(axes.begin(), axes.begin() + dimensions,
                     [=](const WindowAxis& a) { return a.pad_before == value || a.pad_after == value; });
}

Window convolution_window(const Params& params, int dimensions) {
  Window window{.dimensions = dimensions};
  for (int i = 0; i < dimensions; ++i) {
    const int before = params.integer(kPadBeforeIds[i], params.integer(kPadBeforeIds[0]));
    window.axes[i] = {.kernel = params.integer(1 + 10 * i, params.integer(1)),
                      .dilation = params.integer(2 + 10 * i, params.integer(2, 1)),
                      .stride = params.integer(3 + 10 * i, params.integer(3, 1)),
                      .pad_before = before,
                      .pad_after = params.integer(kPadAfterIds[i], before)};
  }
  return window;
}

void set_convolution_pads(Params& params, const Window& window) {
  for (int i = 0; i < window.dimensions; ++i) {
    params.set_integer(kPadBeforeIds[i], window.axes[i].pad_before);
    params.set_integer(kPadAfterIds[i], window.axes[i].pad_after);
  }
}

std::optional<Linear> describe_linear(const Layer& layer) {
  const Params& p = layer.params;
  if (layer.type == Type::Gemm) return describe_gemm(p);
  if (layer.type == Type::InnerProduct) {
    return Linear{.kind = Linear::Kind::InnerProduct,
                  .outputs = p.integer(0),
                  .row_length = p.integer(0) > 0 ? p.integer(2) / p.integer(0) : 0,
                  .has_bias = p.flag(1),
                  .int8_term = p.integer(kInt8TermId),
                  .bias_id = 1,
                  .input_along = Along::Innermost,
                  .output_along = Along::Innermost};
  }
  const ConvolutionType* type = convolution_type(layer.type);
  return type != nullptr ? std::optional(describe_convolution(p, *type)) : std::nullopt;
}

std::optional<std::vector<double>> channel_bias(const Layer& layer, const Linear& linear) {
  if (linear.kind != Linear::Kind::Gemm) {
    return linear.has_bias ? layer.tensors[Linear::kBias].values() : std::vector<double>(linear.outputs);
  }
  const GemmParams gemm(layer.params);
  if (layer.bottoms.size() > 1) return std::nullopt;
  if (!gemm.stores_c()) return std::vector<double>(linear.outputs);
  const bool per_row = gemm.bias_layout == GemmParams::kPerRow || gemm.bias_layout == GemmParams::kPerRow2d;
  const bool per_output = gemm.constant_b ? gemm.bias_layout == GemmParams::kPerColumn : per_row;
  if (!per_output && gemm.bias_layout != GemmParams::kOneValue) return std::nullopt;
  std::vector<double> bias = layer.tensors[Linear::kBias].values();
  for (double& value : bias) value *= static_cast<double>(gemm.alpha) * gemm.beta;
  bias.resize(linear.outputs, double{bias[0]});
  return bias;
}

std::vector<double> bias_in_sums(const Layer& layer) {
  const auto linear = describe_linear(layer);
  if (!linear) return {};
  std::vector<double> sizes = channel_bias(layer, *linear).value_or(std::vector<double>());
  for (double& size : sizes) size = std::fabs(size / linear->sum_factor);
  return sizes;
}

void set_channel_bias(Layer& layer, const Linear& linear, std::vector<double> bias) {
  const bool is_gemm = linear.kind == Linear::Kind::Gemm;
  if (is_gemm) {
    const GemmParams gemm(layer.params);
    for (double& value : bias) value /= gemm.alpha;
    layer.params.erase(GemmParams::kBetaId);
    layer.params.set_integer(GemmParams::kBiasLayoutId,
                             gemm.constant_b ? GemmParams::kPerColumn : GemmParams::kPerRow);
  }
  if (!linear.has_bias) {
    layer.params.set_integer(linear.bias_id, 1);
    layer.tensors.emplace(layer.tensors.begin() + Linear::kBias);
  }
  layer.tensors[Linear::kBias] = Tensor::of(std::move(bias), is_gemm);
}

bool holds_activation(Type type) { return type == Type::InnerProduct || convolution_type(type) != nullptr; }

GemmParams::GemmParams(const Params& p)
    : alpha(p.real(0, 1)),
      beta(p.real(kBetaId, 1)),
      transpose_a(p.flag(2)),
      transpose_b(p.flag(3)),
      constant_a(p.flag(4)),
      constant_b(p.flag(5)),
      constant_c(p.flag(kConstantCId)),
      m(p.integer(7)),
      n(p.integer(8)),
      k(p.integer(9)),
      bias_layout(p.integer(kBiasLayoutId)),
      output_n1m(p.flag(11)),
      transpose_output(p.flag(14)),
      quantisation(p.integer(18)) {}

}  // namespace nnfold
