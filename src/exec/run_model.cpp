#include "exec/run_model.h"

namespace nnfold {
namespace {

// The layers to run, in order, and how often each blob is read.
std::vector<LayerId> plan_run(const Model& model, const RunRequest& request, std::vector<int>& readers) {
  for (const BlobId blob : request.wanted) readers[blob] = 1;
  std::vector<LayerId> plan;
  const auto missing = [&](BlobId blob) { return readers[blob] > 0 && !request.fed.contains(blob); };
  for (LayerId id = static_cast<LayerId>(model.layers.size()) - 1; id >= 0; --id) {
    const Layer& layer = model.layers[id];
    if (layer.type == Type::Input || std::none_of(layer.tops.begin(), layer.tops.end(), missing)) continue;
    for (const BlobId bottom : layer.bottoms) ++readers[bottom];
    plan.push_back(id);
  }
  std::reverse(plan.begin(), plan.end());
  for (const LayerId id : plan) {
    if (!can_run(model.layers[id]))
      throw Unrunnable(model.place(model.layers[id]) + ": nnfold cannot run this layer");
  }
  for (const BlobId input : model.inputs()) {
    if (missing(input))
      throw Unrunnable(fmt::format("{}: the input '{}' has no values", model.name, model.blobs[input].name));
  }
  return plan;
}

}  // namespace

void run_model(const Model& model, const RunRequest& request, const Machine& machine) {
  std::vector<int> readers(model.blobs.size());
  const std::vector<LayerId> plan = plan_run(model, request, readers);
  std::vector<bool> wanted(model.blobs.size());
  for (const BlobId blob : request.wanted) wanted[blob] = true;

  std::vector<Array> values(model.blobs.size());
  const auto deliver = [&](BlobId blob, Array array) {
    if (wanted[blob]) request.receive(blob, array);
    if (wanted[blob]) --readers[blob];
    if (readers[blob] > 0) values[blob] = std::move(array);
  };
  for (const auto& [blob, array] : request.fed) deliver(blob, array);
  for (const LayerId& id : plan) {
    const Layer& layer = model.layers[id];
    std::vector<Array> inputs;
    for (const BlobId bottom : layer.bottoms)
      inputs.push_back(--readers[bottom] == 0 ? std::move(values[bottom]) : values[bottom]);
    const std::vector<Array> watched = request.watch ? inputs : std::vector<Array>();
    std::vector<Array> outputs;
    try {
      outputs = run_layer(layer, std::move(inputs), machine, request.precision);
    } catch (const Unrunnable& error) {
      throw Unrunnable(fmt::format("{}:{}: {}", model.name, layer.line, error.what()));
    }
    if (request.watch) request.watch(layer, watched, outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!request.fed.contains(layer.tops[i])) deliver(layer.tops[i], std::move(outputs[i]));
    }
    if (request.progress) request.progress(&id - plan.data() + 1, std::ssize(plan));
  }
}

BlobValues run_model(const Model& model, const BlobValues& fed, const std::vector<BlobId>& wanted,
                     const Machine& machine, Precision precision) {
  BlobValues values;
  run_model(model,
            {.fed = fed,
             .wanted = wanted,
             .precision = precision,
             .receive = [&](BlobId blob, const Array& array) { values[blob] = array; }},
            machine);
  return values;
}

std::vector<bool> computable_blobs(const Model& model, const BlobValues& fed) {
  std::vector<bool> computable(model.blobs.size());
  for (const auto& entry : fed) computable[entry.first] = true;
  for (const Layer& layer : model.layers) {
    if (!can_run(layer) ||
        !std::all_of(layer.bottoms.begin(), layer.bottoms.end(), [&](BlobId b) { return computable[b]; }))
      continue;
    for (const BlobId top : layer.tops) computable[top] = true;
  }
  return computable;
}

}  // namespace nnfold
