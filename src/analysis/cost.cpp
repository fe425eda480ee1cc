#include "analysis/cost.h"

#include "base/limits.h"
#include "model/linear.h"
#include "shape/geometry.h"

namespace nnfold {
namespace {

// So that the sum over all layers stays in range.
std::int64_t capped_product(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(std::min(static_cast<double>(a) * static_cast<double>(b), 0x1p42));
}

// Capped for the same reason.
std::int64_t blob_elements(const Propagation& shapes, BlobId blob) {
  const Shape shape = shapes.blobs[blob].only();
  return shape.complete() ? std::min(shape.count(), limits::kElements) : 0;
}

// Splits and layers that work in place hand on the memory of their input.
std::int64_t peak_blob_bytes(const Model& model, const Propagation& shapes) {
  std::vector<BlobId> owner(model.blobs.size());
  std::vector<std::int64_t> holders(model.blobs.size());
  std::int64_t live = 0, peak = 0;
  const auto create = [&](BlobId blob, BlobId memory) {
    owner[blob] = memory;
    holders[memory] += std::max<std::int64_t>(std::ssize(model.blobs[blob].consumers), 1);
    if (blob == memory) live += 4 * blob_elements(shapes, blob);
  };
  for (const BlobId input : model.inputs()) create(input, input);
  for (const Layer& layer : model.layers) {
    const bool in_place = layer.type == Type::Split || layer.type == Type::Noop ||
                          (type_info(layer.type).pointwise && holders[owner[layer.bottoms[0]]] == 1);
    for (const BlobId top : layer.tops) {
      if (layer.type != Type::Input)
        create(top, in_place && !layer.bottoms.empty() ? owner[layer.bottoms[0]] : top);
    }
    peak = std::max(peak, live);
    for (const BlobId bottom : layer.bottoms) {
      if (--holders[owner[bottom]] == 0) live -= 4 * blob_elements(shapes, owner[bottom]);
    }
  }
  return peak;
}

}  // namespace

std::int64_t layer_macs(const Layer& layer, const Propagation& shapes) {
  if (layer.bottoms.empty() || layer.tops.empty()) return 0;
  const std::int64_t inputs = blob_elements(shapes, layer.bottoms[0]),
                     outputs = blob_elements(shapes, layer.tops[0]);
  if (inputs == 0 || outputs == 0) return 0;
  const Shape input = shapes.blobs[layer.bottoms[0]].only();
  if (const auto linear = describe_linear(layer)) {
    const bool spreads = linear->kind == Linear::Kind::Deconvolution;
    return spreads ? capped_product(inputs, linear->outputs_per_group() * linear->window.taps())
                   : capped_product(outputs, linear->row_length);
  }
  std::int64_t weights = 0;
  for (const Tensor& tensor : layer.tensors) weights += tensor.tagged && tensor.rows() > 1 ? tensor.count : 0;
  switch (layer.type) {
    case Type::Gemm:
      return capped_product(outputs, GemmParams(layer.params).transpose_a ? input[0] : input.w());
    case Type::MatMul: return capped_product(outputs, input.w());
    case Type::SDPA:
      return capped_product(inputs + outputs, std::max<Extent>(shapes.blobs[layer.bottoms[1]].only().h(), 0));
    case Type::MultiHeadAttention:
      return capped_product(input.h(), weights + 2 * input.h() * layer.params.integer(0));
    case Type::RNN:
    case Type::GRU:
    case Type::LSTM: return capped_product(input.h(), weights);
    default: return 0;
  }
}

Cost measure_cost(const Model& model, const Propagation& shapes) {
  Cost cost{.layers = model.counted_layers(),
            .weight_bytes = model.weight_bytes(),
            .peak_blob_bytes = peak_blob_bytes(model, shapes)};
  for (const Layer& layer : model.layers) {
    if (layer.type == Type::Input || layer.type == Type::Split || layer.type == Type::MemoryData) continue;
    bool is_known = true;
    for (const auto* blobs : {&layer.bottoms, &layer.tops}) {
      for (const BlobId blob : *blobs) {
        cost.blob_traffic_bytes += 4 * blob_elements(shapes, blob);
        is_known = is_known && blob_elements(shapes, blob) > 0;
      }
    }
    cost.layers_without_shapes += is_known ? 0 : 1;
    cost.macs += layer_macs(layer, shapes);
  }
  return cost;
}

}  // namespace nnfold
