#include "model/fp32_mask.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace nnfold {
namespace {

bool is_masked(const Layer& layer) {
  constexpr int kNoFp16Storage = 2;
  return (layer.params.integer(kFeatureMaskId) & kNoFp16Storage) != 0;
}

bool holds_fp16(const Model& model, BlobId blob) {
  return !model.is_input(blob) && uses_fp16(model.layers[model.blobs[blob].producer]);
}

}  // namespace

bool uses_fp16(const Layer& layer) {
  using enum Type;
  constexpr std::array kTypes{BatchNorm,
                              BinaryOp,
                              Cast,
                              Clip,
                              Concat,
                              Convolution,
                              Convolution1D,
                              ConvolutionDepthWise,
                              Crop,
                              Deconvolution,
                              DeconvolutionDepthWise,
                              Dequantize,
                              ELU,
                              Eltwise,
                              Erf,
                              Flatten,
                              GELU,
                              GRU,
                              Gemm,
                              GroupNorm,
                              HardSigmoid,
                              HardSwish,
                              InnerProduct,
                              InstanceNorm,
                              Interp,
                              LSTM,
                              LayerNorm,
                              MatMul,
                              Mish,
                              MultiHeadAttention,
                              Noop,
                              PReLU,
                              Packing,
                              Padding,
                              PixelShuffle,
                              Pooling,
                              Quantize,
                              RMSNorm,
                              RNN,
                              ReLU,
                              Reshape,
                              RotaryEmbed,
                              SDPA,
                              SELU,
                              ShuffleChannel,
                              Sigmoid,
                              Slice,
                              Softmax,
                              Split,
                              Swish,
                              TanH,
                              UnaryOp};
  return !is_masked(layer) && std::find(kTypes.begin(), kTypes.end(), layer.type) != kTypes.end();
}

bool is_fp32_guard(const Model& model, const Layer& layer) {
  if (layer.type != Type::Dropout || is_masked(layer) || layer.params.real(0, 1) != 1 ||
      !holds_fp16(model, layer.bottoms[0]))
    return false;
  const std::vector<LayerId>& readers = model.blobs[layer.tops[0]].consumers;
  return std::any_of(readers.begin(), readers.end(), [&](LayerId id) { return is_masked(model.layers[id]); });
}

std::set<std::string> unguarded_layers(const Model& model) {
  std::set<std::string> names;
  for (const Layer& layer : model.layers) {
    if (is_masked(layer) && std::any_of(layer.bottoms.begin(), layer.bottoms.end(),
                                        [&](BlobId b) { return holds_fp16(model, b); }))
      names.insert(layer.name);
  }
  return names;
}

int add_fp32_guards(Model& model, const Model& original, const std::set<std::string>& excepted) {
  const std::set<std::string> unguarded = unguarded_layers(model);
  if (std::includes(excepted.begin(), excepted.end(), unguarded.begin(), unguarded.end())) return 0;
  std::set<std::string_view> taken;
  for (const Blob& blob : original.blobs) taken.insert(blob.name);
  std::vector<Blob> blobs = model.blobs;
  std::vector<Layer> layers;
  int number = 0;
  for (Layer layer : model.layers) {
    const bool needs_guards = is_masked(layer) && !excepted.contains(layer.name);
    for (BlobId& bottom : layer.bottoms) {
      if (!needs_guards || bottom >= std::ssize(model.blobs) || !holds_fp16(model, bottom)) continue;
      std::string name;
      while (name.empty() || taken.contains(name)) name = fmt::format("to_fp32_{}", number++);
      const BlobId narrow = bottom, wide = static_cast<BlobId>(blobs.size());
      blobs.push_back({.name = name});
      layers.push_back(
          {.type = Type::Dropout, .name = name, .bottoms = {narrow}, .tops = {wide}, .line = layer.line});
      std::replace(layer.bottoms.begin(), layer.bottoms.end(), narrow, wide);
    }
    layers.push_back(std::move(layer));
  }
  const auto added = static_cast<int>(layers.size() - model.layers.size());
  model = assemble(model.name, std::move(layers), blobs, model.has_weights);
  return added;
}

}  // namespace nnfold
