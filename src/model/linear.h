// One description for all layers that compute weights * input + bias: the twelve convolutions and
// deconvolutions, DeformableConv2D, InnerProduct, and Gemm with one constant operand.
#pragma once

#include <array>
#include <optional>

#include "model/model.h"

namespace nnfold {

// The axis of a blob that something runs along. At rank 1 the two are the same.
enum class Along : std::uint8_t { Outermost, Innermost };

// One spatial axis of a sliding window.
struct WindowAxis {
  std::int64_t kernel = 1, dilation = 1, stride = 1;
  std::int64_t pad_before = 0, pad_after = 0;  // Negative values are ncnn's markers.
  std::int64_t output_pad = 0, output_size = 0;

  [[nodiscard]] std::int64_t reach() const { return dilation * (kernel - 1) + 1; }
  bool operator==(const WindowAxis&) const = default;
};

struct Window {
  int dimensions = 0;
  std::array<WindowAxis, 3> axes;  // w, h, d

  [[nodiscard]] std::int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  [[nodiscard]] bool has_positive_pad() const;
  [[nodiscard]] bool all_pads_are(int value) const;
  [[nodiscard]] bool any_pad_is(int value) const;
  bool operator==(const Window&) const = default;
};

inline constexpr int kPadSameUpper = -233;
inline constexpr int kPadSameLower = -234;
inline constexpr int kPadValueId = 18;
inline constexpr int kInt8TermId = 8;
inline constexpr int kGroupId = 7;

struct Linear {
  enum class Kind : std::uint8_t { Convolution, Deconvolution, Deformable, InnerProduct, Gemm };

  Kind kind = Kind::Convolution;
  Window window;
  std::int64_t outputs = 0;
  std::int64_t groups = 1;
  std::int64_t row_length = 0;  // The weights of one output.
  bool grouped_type = false;    // One of the DepthWise types, whatever its group count.
  bool has_bias = false;
  bool dynamic = false;  // The weights arrive as a blob.
  int int8_term = 0;
  int bias_id = 0;  // The parameter that says whether there is a bias.
  Along input_along = Along::Outermost, output_along = Along::Outermost;
  double sum_factor = 1;  // Gemm's alpha.

  [[nodiscard]] std::int64_t inputs_per_group() const { return row_length / window.taps(); }
  [[nodiscard]] std::int64_t inputs() const { return inputs_per_group() * groups; }
  [[nodiscard]] std::int64_t outputs_per_group() const { return outputs / groups; }
  [[nodiscard]] bool pads() const {
    return window.has_positive_pad() ||
           (window.taps() > 1 && (window.all_pads_are(kPadSameUpper) || window.all_pads_are(kPadSameLower)));
  }
  // Indices into Layer::tensors, after the weights at 0.
  static constexpr int kBias = 1;
  [[nodiscard]] int weight_scales() const { return has_bias ? 2 : 1; }
};

std::optional<Linear> describe_linear(const Layer& layer);
// What the layer adds to each output channel; nothing for a Gemm whose C is no such vector.
std::optional<std::vector<double>> channel_bias(const Layer& layer, const Linear& linear);
// The size of each channel's bias, in units of its sum; empty unless the layer has a channel_bias.
std::vector<double> bias_in_sums(const Layer& layer);
void set_channel_bias(Layer& layer, const Linear& linear, std::vector<double> bias);
bool holds_activation(Type type);
Window convolution_window(const Params& params, int dimensions);
void set_convolution_pads(Params& params, const Window& window);

// Gemm computes alpha * (A * B + beta * C), with A of M by K and B of K by N.
struct GemmParams {
  enum BiasLayout : int { kNoC = -1, kOneValue = 0, kPerRow = 1, kPerRow2d = 2, kFull = 3, kPerColumn = 4 };
  static constexpr int kBetaId = 1, kConstantCId = 6, kBiasLayoutId = 10;

  explicit GemmParams(const Params& p);

  float alpha, beta;
  bool transpose_a, transpose_b, constant_a, constant_b, constant_c;
  std::int64_t m, n, k;
  int bias_layout;
  bool output_n1m, transpose_output;
  int quantisation;

  [[nodiscard]] int dynamic_operands() const { return (constant_a ? 0 : 1) + (constant_b ? 0 : 1); }
  [[nodiscard]] bool stores_c() const { return constant_c && bias_layout != kNoC; }
};

}  // namespace nnfold
