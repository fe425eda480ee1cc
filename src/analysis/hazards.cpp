#include "analysis/hazards.h"

#include <fmt/format.h>

#include <atomic>

#include "format/param_defaults.h"
#include "format/param_value.h"

namespace nnfold {
namespace {

void add_param_hazards(const Model& model, const Layer& layer, std::vector<std::string>& hazards) {
  for (const Param& param : layer.params.items()) {
    const bool is_float = (type_info(layer.type).float_ids >> param.id & 1U) != 0;
    if (!is_float && param.spelling.find_first_of(".eE") == std::string::npos) continue;
    if (layer.type == Type::Custom || (ids_read_by(layer.type) >> param.id & 1U) == 0) continue;
    const std::string problem = misspelling(param, is_float);
    if (!problem.empty())
      hazards.push_back(fmt::format("{}: parameter {} {}", model.place(layer), param.id, problem));
  }
}

struct WeightPiece {
  LayerId layer;
  const Tensor* tensor;
  std::int64_t first;
};

}  // namespace

std::vector<std::string> graph_hazards(const Model& model, const std::set<std::string>& unguarded) {
  std::vector<std::string> hazards;
  for (const Layer& layer : model.layers) {
    add_param_hazards(model, layer, hazards);
    if (unguarded.contains(layer.name))
      hazards.push_back(fmt::format(
          "{}: is kept in fp32 but reads an fp16 blob, which gives NaN on ARM; name it in --fp32-layer",
          model.place(layer)));
  }
  for (const Blob& blob : model.blobs) {
    if (blob.producer == kNone) {
      hazards.push_back(fmt::format("{}: reads '{}', which no layer before it produces",
                                    model.place(model.layers[blob.consumers[0]]), blob.name));
    }
    const auto other = std::find_if(blob.consumers.begin(), blob.consumers.end(),
                                    [&](LayerId id) { return id != blob.consumers[0]; });
    if (other != blob.consumers.end()) {
      hazards.push_back(
          fmt::format("{}: '{}' is read twice without a Split, which fails in ncnn's light mode",
                      model.place(model.layers[*other]), blob.name));
    }
  }
  for (const BlobId blob : model.shadowed_blobs) {
    hazards.push_back(fmt::format("{}: an earlier blob is also named '{}', and later layers read that one",
                                  model.place(model.layers[model.blobs[blob].producer]),
                                  model.blobs[blob].name));
  }
  return hazards;
}

std::vector<std::string> weight_hazards(const Model& model, const Machine& machine) {
  constexpr std::int64_t kPiece = 1 << 15;
  std::vector<WeightPiece> pieces;
  for (LayerId id = 0; id < std::ssize(model.layers); ++id) {
    for (const Tensor& tensor : model.layers[id].tensors) {
      for (std::int64_t first = 0; tensor.is_float() && first < tensor.count; first += kPiece)
        pieces.push_back({id, &tensor, first});
    }
  }
  std::vector<std::atomic<std::int64_t>> counts(model.layers.size());
  std::vector<Scratch> scratch(machine.threads);
  parallel_for(
      machine.for_work(model.weight_bytes() / 16), std::ssize(pieces), [&](std::int64_t i, int worker) {
        const std::int64_t count = std::min(kPiece, pieces[i].tensor->count - pieces[i].first);
        auto* values = scratch[worker].get<float>(count);
        pieces[i].tensor->read(pieces[i].first, count, values, *machine.kernels);
        int bad = 0;
        for (std::int64_t k = 0; k < count; ++k)
          bad += values[k] - values[k] != 0 ? 1 : 0;  // NOLINT(misc-redundant-expression): vectorises
        counts[pieces[i].layer] += bad;
      });
  std::vector<std::string> hazards;
  for (LayerId id = 0; id < std::ssize(model.layers); ++id) {
    if (counts[id] > 0)
      hazards.push_back(fmt::format("{}: {} of its weights are NaN or infinite",
                                    model.place(model.layers[id]), counts[id].load()));
  }
  return hazards;
}

}  // namespace nnfold
