#include "model/tensor_layout.h"

#include "base/error.h"
#include "base/limits.h"
#include "model/linear.h"

namespace nnfold {
namespace {

class LayoutBuilder {
 public:
  explicit LayoutBuilder(const Params& params) : params_(params) {}

  // A parameter that has to be a positive size.
  [[nodiscard]] std::int64_t size(int id, int fallback = 0) const {
    const int value = params_.integer(id, fallback);
    if (value <= 0) fail("parameter {} is {}, but it has to be a positive size", id, value);
    return value;
  }

  void raw(Role role, std::int64_t count) { add({role, false, count, count}); }
  void tagged(Role role, std::int64_t rows, std::int64_t row_length) {
    add({role, true, product(rows, row_length), row_length});
  }

  static std::int64_t product(std::int64_t a, std::int64_t b) {
    if (a <= 0 || b <= 0) fail("a tensor of {} by {} values is impossible", a, b);
    if (a > limits::kElements / b) fail("a tensor exceeds the limit of {} values", limits::kElements);
    return a * b;
  }

  // The length of each of `rows` rows among the values that parameter `id` counts.
  [[nodiscard]] std::int64_t row_length(int id, std::int64_t rows) const {
    if (size(id) % rows != 0) {
      fail("its sizes contradict each other: {} weights (parameter {}) are no multiple of {}", size(id), id,
           rows);
    }
    return size(id) / rows;
  }

  std::vector<TensorSpec> specs;

 private:
  void add(const TensorSpec& spec) {
    product(spec.count, 1);
    if (specs.empty()) specs.reserve(4);
    specs.push_back(spec);
  }

  const Params& params_;
};

Role weights_role(bool int8) { return int8 ? Role::Int8Weights : Role::Weights; }

void lay_out_linear(LayoutBuilder& out, const Linear& linear) {
  if (linear.dynamic) return;
  const int size_id = linear.kind == Linear::Kind::InnerProduct ? 2 : 6;
  std::int64_t per_input = out.size(0);
  if (linear.outputs > limits::kChannels) fail("it exceeds the limit of {} outputs", limits::kChannels);
  for (int i = 0; i < linear.window.dimensions; ++i) {
    const WindowAxis& axis = linear.window.axes[i];
    if (axis.kernel <= 0 || axis.stride <= 0 || axis.dilation <= 0) {
      fail("its kernel size, stride and dilation have to be positive");
    }
    per_input = LayoutBuilder::product(per_input, axis.kernel);
  }
  if (linear.groups <= 0 || linear.outputs % linear.groups != 0) {
    fail("its sizes contradict each other: {} outputs do not make {} groups", linear.outputs, linear.groups);
  }
  const int term = linear.int8_term;
  out.tagged(weights_role(term != 0), linear.outputs,
             out.row_length(size_id, per_input) * linear.window.taps());
  if (linear.has_bias) out.raw(Role::Bias, linear.outputs);
  if (term == 0) return;
  const bool per_group = term == 1 || term == 101;
  if (!linear.grouped_type || per_group || term == 2 || term == 102) {
    out.raw(Role::WeightScales, !linear.grouped_type ? linear.outputs : per_group ? linear.groups : 1);
    out.raw(Role::BlobScale, 1);
  }
  if (term > 100 && linear.kind == Linear::Kind::Convolution) out.raw(Role::BlobScale, 1);
}

// The quantisation term of Gemm and MultiHeadAttention: none, int8, or 100 * bits + 10 * input scales +
// block.
struct Quantisation {
  explicit Quantisation(int term) : int8(term != 0 && term < 400) {
    if (term >= 400) {
      bits = term / 100;
      input_scales = term / 10 % 10 == 1;
      block = std::int64_t{32} << term % 10;
    }
    const bool valid_block = (bits == 4 || bits == 6 || bits == 8) && term / 10 % 10 <= 1 && term % 10 <= 2;
    if (term >= 400 ? !valid_block : term >= 4 && term <= 6) fail("ncnn has no quantisation term {}", term);
  }

  void weights(LayoutBuilder& out, std::int64_t rows, std::int64_t columns) const {
    out.tagged(weights_role(int8 || bits != 0), rows, bits != 0 ? (columns * bits + 7) / 8 : columns);
  }
  void block_scales(LayoutBuilder& out, std::int64_t rows, std::int64_t columns) const {
    out.raw(Role::WeightScales, rows * ((columns + block - 1) / block));
  }

  bool int8;
  int bits = 0;
  bool input_scales = false;
  std::int64_t block = 0;
};

void lay_out_gemm(LayoutBuilder& out, const GemmParams& g) {
  const Quantisation quantisation(g.quantisation);
  const auto operand = [&](std::int64_t outputs, bool transposed) {
    quantisation.weights(out, transposed ? g.k : outputs, transposed ? outputs : g.k);
    out.specs.back().transposed = transposed;
  };
  if (g.constant_a) operand(g.m, g.transpose_a);
  if (g.constant_b) operand(g.n, !g.transpose_b);
  if (g.stores_c()) {
    if (g.bias_layout < 0 || g.bias_layout > GemmParams::kPerColumn)
      fail("ncnn has no layout {} for C", g.bias_layout);
    const std::array<std::int64_t, 5> counts{1, g.m, g.m, g.m * g.n, g.n};
    out.tagged(Role::Bias, 1, counts[g.bias_layout]);
  }
  if (quantisation.int8 && g.constant_a) out.raw(Role::WeightScales, g.m);
  if (quantisation.int8 && g.constant_b) out.raw(Role::WeightScales, 1);
  if (quantisation.bits != 0) quantisation.block_scales(out, g.n, g.k);
  if (quantisation.input_scales) out.raw(Role::BlobScale, g.k);
}

void lay_out_attention(LayoutBuilder& out, const Params& p) {
  const Quantisation quantisation(p.integer(18));
  const std::int64_t embed = out.size(0);
  const std::int64_t query = out.row_length(2, embed);
  if (embed % out.size(1, 1) != 0)
    fail("its sizes contradict each other: {} is no multiple of its heads", embed);
  const std::array<std::array<std::int64_t, 2>, 4> matrices{{{embed, query},
                                                             {embed, out.size(3, p.integer(0))},
                                                             {embed, out.size(4, p.integer(0))},
                                                             {query, embed}}};
  for (const auto& [rows, columns] : matrices) {
    quantisation.weights(out, rows, columns);
    out.raw(Role::Bias, rows);
  }
  if (quantisation.int8) {
    for (const std::int64_t count : {embed, embed, embed, std::int64_t{1}})
      out.raw(Role::WeightScales, count);
  }
  for (const auto& [rows, columns] : matrices) {
    if (quantisation.bits != 0) quantisation.block_scales(out, rows, columns);
  }
  for (const auto& matrix : matrices) {
    if (quantisation.input_scales) out.raw(Role::BlobScale, matrix[1]);
  }
}

void lay_out_recurrent(LayoutBuilder& out, const Layer& layer) {
  const Params& p = layer.params;
  const std::int64_t directions = p.integer(2) == 2 ? 2 : 1;
  const std::int64_t outputs = out.size(0);
  const std::int64_t hidden = layer.type == Type::LSTM ? out.size(3, p.integer(0)) : outputs;
  const std::int64_t gates = layer.type == Type::LSTM ? 4 : layer.type == Type::GRU ? 3 : 1;
  const std::int64_t rows = directions * gates * hidden;
  const bool int8 = p.flag(8);
  out.tagged(weights_role(int8), rows, out.row_length(1, rows));
  out.tagged(Role::Bias, 1, directions * (layer.type == Type::RNN ? 1 : 4) * hidden);
  out.tagged(weights_role(int8), rows, outputs);
  if (hidden != outputs) out.tagged(Role::Weights, directions * outputs, hidden);
  for (int i = 0; int8 && i < 2; ++i) out.raw(Role::WeightScales, rows);
}

void lay_out_memory_data(LayoutBuilder& out, const Params& p) {
  const int rank = p.flag(11) ? 4 : p.flag(2) ? 3 : p.flag(1) ? 2 : p.flag(0) ? 1 : 0;
  if (rank == 0) return;
  constexpr std::array kExtentIds{0, 1, 2, 11};
  std::int64_t count = 1;
  for (int i = 0; i < rank; ++i) count = LayoutBuilder::product(count, out.size(kExtentIds[i]));
  const int load_type = p.integer(21, 1);
  if (load_type != 0 && load_type != 1) fail("ncnn has no load type {}", load_type);
  if (load_type == 0) return out.tagged(Role::Constant, 1, count);
  out.raw(Role::Constant, count);
}

void lay_out_gain_and_bias(LayoutBuilder& out, int size_id, bool has_bias) {
  out.raw(Role::Gain, out.size(size_id));
  if (has_bias) out.raw(Role::Bias, out.size(size_id));
}

void lay_out(LayoutBuilder& out, const Layer& layer) {
  const Params& p = layer.params;
  switch (layer.type) {
    case Type::BatchNorm:
      for (const Role role : {Role::Gain, Role::Bias, Role::Variance, Role::Bias}) out.raw(role, out.size(0));
      return;
    case Type::Bias:
    case Type::PReLU: return out.raw(Role::Bias, out.size(0));
    case Type::Scale:
      if (p.integer(0) != kUnset) lay_out_gain_and_bias(out, 0, p.flag(1));
      return;
    case Type::InstanceNorm:
    case Type::LayerNorm:
    case Type::RMSNorm:
      if (p.flag(2, true)) lay_out_gain_and_bias(out, 0, layer.type != Type::RMSNorm);
      return;
    case Type::GroupNorm:
      if (p.flag(3, true)) lay_out_gain_and_bias(out, 1, true);
      return;
    case Type::Normalize: return out.raw(Role::Gain, out.size(3));
    case Type::Padding:
      if (p.flag(6)) out.raw(Role::Bias, out.size(6));
      return;
    case Type::Quantize: return out.raw(Role::BlobScale, out.size(0, 1));
    case Type::Dequantize:
      out.raw(Role::Gain, out.size(0, 1));
      if (p.flag(1)) out.raw(Role::Bias, out.size(1));
      return;
    case Type::Requantize:
      out.raw(Role::Gain, out.size(0, 1));
      out.raw(Role::Gain, out.size(1, 1));
      if (p.flag(2)) out.raw(Role::Bias, out.size(2));
      return;
    case Type::Embed:
      out.tagged(weights_role(p.flag(18)), out.row_length(3, out.size(0)), out.size(0));
      if (out.size(1) > out.specs[0].count / out.size(0))
        fail("its sizes contradict each other: too few weights");
      if (p.flag(2)) out.raw(Role::Bias, out.size(0));
      if (p.flag(18)) out.raw(Role::WeightScales, 1);
      return;
    case Type::Gemm: return lay_out_gemm(out, GemmParams(p));
    case Type::MultiHeadAttention: return lay_out_attention(out, p);
    case Type::RNN:
    case Type::GRU:
    case Type::LSTM: return lay_out_recurrent(out, layer);
    case Type::MemoryData: return lay_out_memory_data(out, p);
    default:
      if (const auto linear = describe_linear(layer)) lay_out_linear(out, *linear);
  }
}

}  // namespace

std::vector<TensorSpec> tensor_layout(const Layer& layer) {
  LayoutBuilder out(layer.params);
  lay_out(out, layer);
  return std::move(out.specs);
}

}  // namespace nnfold
