#include "verify/half_precision.h"

#include "model/fp32_mask.h"
#include "model/linear.h"

namespace nnfold {
namespace {

void note_peak(HalfLayer& layer, const char* where, std::span<const float> values) {
  const float peak = finite_peak(values);
  if (peak <= layer.peak) return;
  layer.peak = peak;
  layer.peak_in = where;
}

void note_weights(HalfLayer& result, const Layer& layer, const Machine& machine) {
  constexpr std::int64_t kPiece = 1 << 15;
  std::vector<float> piece;
  for (const Tensor& tensor : layer.tensors) {
    const bool is_narrowed =
        tensor.is_float() &&
        (tensor.tagged || (describe_linear(layer) && describe_linear(layer)->int8_term == 0));
    for (std::int64_t first = 0; is_narrowed && first < tensor.count; first += kPiece) {
      piece.resize(std::min(kPiece, tensor.count - first));
      tensor.read(first, std::ssize(piece), piece.data(), *machine.kernels);
      note_peak(result, "weights", piece);
    }
  }
}

// Each layer is run in fp16 on the inputs of the fp32 run, so that trouble is not blamed on the layers after
// it.
std::vector<HalfLayer> survey(const Model& model, const RunPlan& plan, int side, const Machine& machine,
                              std::vector<Array>& outputs) {
  std::vector<HalfLayer> layers;
  const auto watch = [&](const Layer& layer, std::span<const Array> in, std::span<const Array> out) {
    if (!uses_fp16(layer) || out.empty()) return;
    HalfLayer& result = layers.emplace_back(
        HalfLayer{layer.name, std::string(layer.type_name()), model.blobs[layer.tops[0]].name});
    for (const Array& array : out) note_peak(result, "output", array.values());
    for (const Array& array : in) note_peak(result, "input", array.values());
    note_weights(result, layer, machine);
    if (!result.overflows())
      result.drift =
          compare_blobs(out[0], run_layer(layer, {in.begin(), in.end()}, machine, Precision::Fp16)[0]).error;
  };
  outputs = run_side(model, plan, side, {.watch = watch}, machine);
  return layers;
}

}  // namespace

HalfReport check_half_precision(const Model& a, const Model& b, const RunPlan& plan, const Machine& machine) {
  std::vector<Array> expected, unused;
  const std::vector<HalfLayer> before = survey(a, plan, 0, machine, expected);
  HalfReport report{.unguarded = unguarded_layers(b)};
  for (const HalfLayer& layer : &a == &b ? before : survey(b, plan, 1, machine, unused)) {
    if (!report.tightest || layer.peak > report.tightest->peak) report.tightest = layer;
    if (!layer.is_troubled()) continue;
    HalfTrouble& trouble = report.troubles.emplace_back(HalfTrouble{layer});
    // A folded layer stands for the one of its name and for the one whose blob it took.
    for (const HalfLayer& old : before) {
      if (&a == &b || (old.layer != layer.layer && old.blob != layer.blob)) continue;
      const double drift = std::max(old.drift, trouble.before ? trouble.before->drift : 0);
      if (!trouble.before || old.peak > trouble.before->peak) trouble.before = old;
      trouble.before->drift = drift;
    }
  }
  report.outputs =
      compare_sides(a, plan, expected, run_side(b, plan, 1, {.precision = Precision::Fp16}, machine));
  return report;
}

}  // namespace nnfold
