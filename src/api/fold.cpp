// Folding values that an app computes at run time.
#include <cmath>

#include "api/optimize.h"
#include "base/error.h"
#include "base/half.h"
#include "model/activation.h"
#include "model/binary_op.h"
#include "model/linear.h"

namespace nnfold {
namespace {

// Spells the scale and shift out as layers after the target, so that the usual rewrites and checks apply.
class Insertion {
 public:
  Insertion(Model model, LayerId target)
      : model_(std::move(model)),
        at_(target),
        line_(model_.layers[target].line),
        current_(model_.layers[target].tops[0]) {}

  void apply_constant(BinaryOp::Code code, const std::vector<float>& values, const Shape& shape) {
    Layer constant{.type = Type::MemoryData,
                   .tops = {new_blob()},
                   .tensors = {Tensor::of({values.begin(), values.end()})}};
    declare_shape(constant.params, shape);
    const BlobId operand = constant.tops[0];
    insert(std::move(constant));
    Layer binary{.type = Type::BinaryOp, .bottoms = {kNone, operand}};
    binary.params.set_integer(BinaryOp::kCodeId, code);
    append(std::move(binary));
  }

  void append(Layer layer) {
    const BlobId link = new_blob();
    model_.layers[last_].tops[0] = link;
    layer.bottoms.resize(std::max<std::size_t>(layer.bottoms.size(), 1));
    layer.bottoms[0] = link;
    layer.tops = {current_};
    insert(std::move(layer));
    last_ = at_;
  }

  Model finish() && { return assemble(model_.name, std::move(model_.layers), model_.blobs, true); }

 private:
  BlobId new_blob() {
    model_.blobs.push_back(
        {.name = fmt::format("(step {})", model_.blobs.size())});  // No file can have this name.
    return static_cast<BlobId>(model_.blobs.size() - 1);
  }
  void insert(Layer layer) {
    layer.name = "scale-and-shift";
    layer.line = line_;
    model_.layers.insert(model_.layers.begin() + ++at_, std::move(layer));
  }

  Model model_;
  LayerId at_, last_ = at_;
  int line_;
  BlobId current_;
};

Result fold_values(const Call& call, Model model, const std::string& name, const std::vector<float>& scale,
                   const std::vector<float>& shift, ModelBuffers& output) {
  const auto target = std::find_if(model.layers.begin(), model.layers.end(),
                                   [&](const Layer& layer) { return layer.name == name; });
  const auto linear = target != model.layers.end() ? describe_linear(*target) : std::nullopt;
  if (!linear)
    fail("{}: has no convolution, deconvolution, InnerProduct or Gemm named '{}'", model.name, name);
  for (const auto* values : {&scale, &shift}) {
    if (!values->empty() && std::ssize(*values) != linear->outputs)
      fail("{}: has {} outputs, but {} values were given", model.place(*target), linear->outputs,
           values->size());
    if (!std::all_of(values->begin(), values->end(), [](float x) { return std::isfinite(x); }))
      fail("{}: its scale or shift is not finite", model.place(*target));
  }
  const std::string place = model.place(*target);
  RewriteOptions rewrites{.shapes = call.shapes};
  for (const PassInfo& pass : passes()) {
    if (pass.name != "fold-affine" && pass.name != "fuse-activation") rewrites.skipped.emplace(pass.name);
  }
  for (const Blob& blob : model.blobs) rewrites.kept.insert(blob.name);

  // The constants have the output's lowest possible rank, so that they cannot raise it.
  const Possible shapes = infer_model_shapes(model, call.shapes).firm.blobs[target->tops[0]];
  const int rank = std::min_element(shapes.begin(), shapes.end(), [](const Shape& a, const Shape& b) {
                     return a.rank() < b.rank();
                   })->rank();
  const Shape along =
      Shape::filled(rank, 1).with(linear->output_along == Along::Outermost ? 0 : rank - 1, linear->outputs);
  const Activation activation = fused_activation(*target);
  if (activation.code != Activation::None) set_fused_activation(*target, {});
  const auto id = static_cast<LayerId>(target - model.layers.begin());
  const std::size_t layers = model.layers.size();
  Insertion insertion(std::move(model), id);
  if (!scale.empty()) insertion.apply_constant(BinaryOp::Mul, scale, along);
  if (!shift.empty()) insertion.apply_constant(BinaryOp::Add, shift, along);
  if (activation.code != Activation::None) insertion.append(activation_layer(activation));
  const Model spelled_out = std::move(insertion).finish();

  const Rewritten trial = rewrite(spelled_out, infer_model_shapes(spelled_out, call.shapes), rewrites);
  for (const DeclinedRewrite& declined : trial.declined) {
    if (declined.layer == "scale-and-shift")
      fail("{}: cannot take the scale and shift: {}", place, declined.reason);
  }
  if (trial.model.layers.size() != layers) fail("{}: cannot take the scale and shift", place);
  OptimizeOptions options;
  static_cast<Options&>(options) = call.options;
  BufferDestination destination(output);
  return optimize_model(call, spelled_out, std::move(rewrites), options, destination);
}

void refuse_overflow(const float* /*weights*/, std::int64_t /*outputs*/, std::int64_t /*length*/,
                     const float* /*scale*/, const Machine& /*machine*/) {}

void refuse_overflow(const kernels::Half* weights, std::int64_t outputs, std::int64_t length,
                     const float* scale, const Machine& machine) {
  parallel_ranges(machine, outputs, (1 << 16) / length + 1, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t o = begin; o < end; ++o) {
      if (std::fabs(scale[o]) <= 1) continue;
      std::int16_t peak = 0;
      for (std::int64_t i = o * length; i < (o + 1) * length; ++i)
        peak = std::max(peak, static_cast<std::int16_t>(weights[i] & 0x7FFF));
      if (std::isinf(round_to_half(widen_half(peak) * scale[o])))
        fail("output {}: its scaled weights would overflow fp16", o);
    }
  });
}

template <class T>
Result fold_in_place(const Call& call, kernels::ScaleRows<T, T> kernel, T* weights, float* bias,
                     std::size_t rows, std::size_t row_length, const float* scale, const float* shift) {
  if (weights == nullptr || scale == nullptr || row_length == 0)
    fail("weights, their row length and a scale are needed");
  if (shift != nullptr && bias == nullptr) fail("a shift needs a bias to go into");
  const auto outputs = static_cast<std::int64_t>(rows), length = static_cast<std::int64_t>(row_length);
  const auto new_bias = [&](std::int64_t o) {
    return static_cast<float>(static_cast<double>(scale[o]) * bias[o] + (shift != nullptr ? shift[o] : 0));
  };
  for (std::int64_t o = 0; o < outputs; ++o) {
    if (!std::isfinite(scale[o]) || (shift != nullptr && !std::isfinite(shift[o])))
      fail("output {}: its scale or shift is not finite", o);
    if (bias != nullptr && std::isfinite(bias[o]) && std::isinf(new_bias(o)))
      fail("output {}: its new bias would overflow", o);
  }
  const Machine machine = call.machine.for_work(outputs * length);
  refuse_overflow(weights, outputs, length, scale, machine);
  // The kernel may read a piece twice, so it works from a copy that stays in L1.
  constexpr std::int64_t kPiece = 4096;
  const std::int64_t rows_at_once = std::max<std::int64_t>(kPiece / length, 1);
  parallel_ranges(
      machine, outputs, rows_at_once * std::max<std::int64_t>((1 << 16) / (rows_at_once * length), 1),
      [&](std::int64_t begin, std::int64_t end, int) {
        std::array<T, kPiece> copy;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled before use
        for (std::int64_t o = begin; o < end; o += rows_at_once) {
          const std::int64_t count = std::min(rows_at_once, end - o);
          for (std::int64_t i = 0; i < length; i += kPiece) {
            const std::int64_t size = std::min(kPiece, length - i);
            std::copy_n(weights + o * length + i, count * size, copy.data());
            kernel(copy.data(), weights + o * length + i, count, size, scale + o);
          }
        }
      });
  for (std::int64_t o = 0; bias != nullptr && o < outputs; ++o) bias[o] = new_bias(o);
  return {};
}

}  // namespace

Result fold_into_layer(const ModelSource& model, const std::string& layer, const std::vector<float>& scale,
                       const std::vector<float>& shift, ModelBuffers& output, const Options& options) {
  return guarded(options, [&](const Call& call) {
    return fold_values(call, call.load(model), layer, scale, shift, output);
  });
}

Result fold_weights(float* weights, float* bias, std::size_t outputs, std::size_t row_length,
                    const float* scale, const float* shift, const Options& options) {
  return guarded(options, [&](const Call& call) {
    return fold_in_place(call, call.machine.kernels->scale_rows_f32_f32, weights, bias, outputs, row_length,
                         scale, shift);
  });
}

Result fold_weights(std::uint16_t* weights, float* bias, std::size_t outputs, std::size_t row_length,
                    const float* scale, const float* shift, const Options& options) {
  return guarded(options, [&](const Call& call) {
    return fold_in_place(call, call.machine.kernels->scale_rows_f16_f16, weights, bias, outputs, row_length,
                         scale, shift);
  });
}

}  // namespace nnfold
